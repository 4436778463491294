// A whole launcher, which needs no installed program:  ./custom_launcher N PROGRAM [ARGUMENT...]

#include <array>
#include <csignal>
#include <cstdlib>
#include <string>
#include <vector>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

sb::task<> narrate(sb::job_events events) {
    for (;;) {
        const auto event = co_await events.next();
        if (!event) co_return;
        if (!event->cause.empty()) fmt::print(stderr, "rank {} {}\n", event->rank, event->cause);
    }
}

sb::task<> terminate_on_signal(sb::io::signal_stream& signals, sb::job job) {
    co_await signals.next();
    co_await job.terminate();
}

sb::task<int> launch(sb::io::loop& loop, sb::program program) {
    sb::io::signal_stream signals(loop, std::array{SIGINT, SIGTERM});
    sb::launcher launcher(loop);
    sb::job_spec spec(program);
    spec.input_rank = 0;

    // Streams are attached before the start, so that nothing is missed.
    const sb::job job = co_await launcher.create(spec);
    co_await launcher.iof().pull(job.all(), sb::iof::out_and_err(), 1, sb::iof::format().label());
    co_await launcher.iof().push(0, job.rank(0));

    sb::scope background(loop);
    background.spawn(terminate_on_signal(signals, job));
    // If a rank cannot start, the events and the result say so too.
    static_cast<void>(co_await sb::as_result(job.start()));
    co_await narrate(job.events());
    const sb::job_result outcome = co_await job.wait();
    co_await launcher.shutdown();
    co_return outcome.status;
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc < 3) throw std::invalid_argument("usage: custom_launcher N PROGRAM [ARGUMENT...]");
    sb::program program(std::vector<std::string>(argv + 2, argv + argc));
    sb::io::loop loop;
    return loop.run(launch(loop, program.set_count(std::atoi(argv[1]))));
} catch (const std::exception& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    return 2;
}
