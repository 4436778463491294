#include <array>
#include <csignal>
#include <stdexcept>

#include <fcntl.h>
#include <unistd.h>

#include "soaker.hpp"

namespace scenario {
namespace {

sb::job_spec three_shells(std::string_view script) {
    return {sb::program("sh", "-c", script).set_count(3)};
}

sb::task<> expect_status(sb::job job, int status) {
    const sb::job_result outcome = co_await job.wait();
    if (outcome.status == status) co_return;
    // With the cause, which may be the shortage that a test has made.
    throw std::logic_error(
        fmt::format("a job ended with {}, not {}: {}", outcome.status, status, outcome.message));
}

/// One that is ended during its start-up fails that too.
sb::task<> run_to_failure(sb::launcher& launcher, sb::job_spec spec, int status) {
    const sb::job job = co_await launcher.create(spec);
    static_cast<void>(co_await sb::as_result(job.start()));
    co_await expect_status(job, status);
}

sb::task<> run_and_read(sb::launcher& launcher) {
    const sb::job job = co_await launcher.create(three_shells("echo \"a child's line\""));
    co_await launcher.iof().buffer(job.all(), 1000);
    auto output = co_await launcher.iof().subscribe(job.rank(2), sb::iof::stream::out);
    co_await job.start();
    const auto line = co_await output.next();
    expect_text(line.value().text(), "a child's line\n");
    co_await expect_status(job, 0);
}

sb::task<> run_and_end(sb::launcher& launcher) {
    const sb::job job = co_await launcher.launch(three_shells("sleep 600 & wait"));
    co_await job.terminate();
    co_await expect_status(job, 128 + SIGTERM);
}

}  // namespace

sb::task<> run_jobs(sb::launcher& launcher) {
    co_await launcher.create(three_shells("never started"));
    sb::task<> failing = run_to_failure(
        launcher, three_shells("test $SIDEBAND_RANK = 2 && exit 3; exec sleep 600"), 3);
    sb::task<> killed = run_to_failure(
        launcher, three_shells("test $SIDEBAND_RANK = 0 && kill -9 $$; exec sleep 600"),
        128 + SIGKILL);
    sb::task<> missing =
        run_to_failure(launcher, sb::job_spec(sb::program("/no/such/program")), 127);
    co_await sb::when_all(run_and_read(launcher), run_and_end(launcher), std::move(failing),
                          std::move(killed), std::move(missing));
}

sb::task<> die_untidily(sb::launcher& launcher) {
    sb::job_spec reading = three_shells("exec cat");
    reading.input_rank = sb::any_rank;
    const sb::job job = co_await launcher.create(reading);
    std::array<int, 2> never_closed{};
    expect(::pipe2(never_closed.data(), O_CLOEXEC) == 0);
    co_await launcher.iof().push(never_closed[0], job.all());
    const auto unread = co_await launcher.iof().subscribe(sb::any_peer, sb::iof::stream::err);
    const sb::registry::segment shared = launcher.registry().job_segment(1);
    const sb::registry::query everything;
    const auto unwatched = co_await shared.watch(everything);
    const sb::job unstarted = co_await launcher.create(three_shells("never started"));
    co_await job.start();
    expect(std::raise(SIGKILL) == 0);
}

}  // namespace scenario
