#include "scenarios.hpp"

namespace scenario {
namespace {

sb::task<> outlive_restart(sb::launcher& launcher, sb::program ranks) {
    const sb::cr::policy rules{.directory = "ck", .resume = sb::cr::resumption::required};
    const sb::job first = co_await launcher.create(ranks);
    co_await launcher.enable_checkpoints(first, rules);
    co_await first.start();
    const sb::job_result outcome = co_await first.wait();
    say("{}", outcome.status);

    // The head keeps the directory until all that it was doing for the first job has ended.
    const sb::job second = co_await launcher.create(ranks);
    for (;;) {
        const auto enabled = co_await sb::as_result(launcher.enable_checkpoints(second, rules));
        if (enabled) co_return;
        expect_error(enabled, sb::errc::conflict);
        co_await sb::sleep_for(1ms);
    }
}

}  // namespace

int restart_as_launcher(const char* path) {
    sb::io::loop loop;
    sb::launcher launcher(loop);
    loop.run(outlive_restart(launcher, sb::program(path, "hooks").set_count(2)));
    return 0;
}

}  // namespace scenario
