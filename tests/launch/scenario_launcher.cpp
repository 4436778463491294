#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <vector>

#include <malloc.h>
#include <unistd.h>

#include "launcher_scenarios.hpp"

// Only a sanitizer defines it, and then mallinfo2 knows nothing.
// NOLINTNEXTLINE(*-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace scenario {
namespace {

using sb::iof::stream;
using kind = sb::rank_event::kind;

sb::task<std::string> next_text(sb::iof::subscription& from) {
    const auto next = co_await from.next();
    co_return std::string(next.value().text());
}

/// A rank's events as text, less `output_complete`, which must come once and not first.
sb::task<std::string> story_of(sb::job job, int rank) {
    std::string story;
    int completions = 0;
    for (sb::job_events events = job.events();;) {
        const auto event = co_await events.next();
        if (!event) break;
        if (event->rank != rank) continue;
        if (event->what == kind::output_complete) {
            expect(!story.empty());
            ++completions;
        } else {
            constexpr std::array words{"started", "unstarted", "exited", "signalled"};
            story += words.at(static_cast<std::size_t>(event->what));
            story += event->what == kind::started ? ", " : fmt::format(" {}", event->value);
        }
    }
    expect(completions == 1);
    co_return story;
}

sb::task<> events(sb::launcher& launcher) {
    sb::job_spec spec(shell("exit 0"), shell("kill -KILL $$"), sb::program("/no/such/program"));
    spec.keep_going = true;
    const sb::job job = co_await launcher.create(spec);
    expect_error(co_await sb::as_result(job.start()), std::errc::no_such_file_or_directory,
                 "/no/such/program");
    expect_text(co_await story_of(job, 0), "started, exited 0");
    expect_text(co_await story_of(job, 1), "started, signalled 9");
    expect_text(co_await story_of(job, 2), "unstarted 2");
}

sb::task<> results(sb::launcher& launcher) {
    const sb::job_spec failing(sleeper(), shell("exit $CODE").set_variable("CODE", "3"));
    const sb::job failed = co_await launcher.launch(failing);
    sb::job_spec hanging(sleeper(2));
    hanging.timeout = 50ms;
    const sb::job hung = co_await launcher.create(hanging);
    static_cast<void>(co_await sb::as_result(hung.start()));
    const sb::job good = co_await launcher.launch(shell("test $(pwd) = /").set_directory("/"));

    const sb::job_result failure = co_await failed.wait();
    expect(failure.status == 3 && failure.culprit == 1);
    expect(failure.message.starts_with("rank 1 on ") && failure.message.ends_with("status 3"));
    const sb::job_result timeout = co_await hung.wait();
    expect(timeout.status == 124 && !timeout.culprit && timeout.stuck.size() == 2);
    co_await good.wait();
    const sb::job again = co_await launcher.find(good.id());
    const sb::job_result success = co_await again.wait();
    expect(success.succeeded() && success.message.empty());
}

sb::task<> refusals(sb::launcher& launcher) {
    using sb::as_result;
    constexpr auto invalid = sb::errc::invalid_argument;
    const sb::job_spec empty;
    expect_error(co_await as_result(launcher.create(empty)), invalid, "needs a program");
    expect_error(co_await as_result(launcher.create(sleeper(0))), invalid, "at least 1");
    expect_error(co_await as_result(launcher.create(shell(std::string_view("a\0b", 3)))), invalid,
                 "NUL");
    expect_error(co_await as_result(launcher.find(999)), sb::errc::not_found, "no job 999");

    const sb::job job = co_await launcher.create(sleeper());
    expect_error(co_await as_result(job.signal(SIGUSR1)), invalid, "not been started");
    co_await job.start();
    expect_error(co_await as_result(job.start()), invalid, "already been started");
    expect_error(co_await as_result(job.signal(999)), invalid, "not a signal");
    expect_error(co_await as_result(job.terminate(1)), sb::errc::not_found, "no rank 1");
    expect_error(co_await as_result(sb::with_timeout(job.wait(), 5ms)), sb::errc::timed_out);

    co_await launcher.shutdown(job);
}

sb::task<> control(sb::launcher& launcher) {
    sb::job_spec spec(
        shell("trap 'echo got $SIDEBAND_RANK' TERM; echo up; (trap '' TERM; exec sleep 600) & "
              "while :; do wait; done",
              2));
    spec.grace = 20ms;
    const sb::job job = co_await launcher.create(spec);
    auto output = co_await launcher.iof().subscribe(job.all(), stream::out);
    co_await job.start();
    for (int rank = 0; rank < 2; ++rank) expect_text(co_await next_text(output), "up\n");

    co_await job.signal(SIGTERM, 1);
    expect_text(co_await next_text(output), "got 1\n");
    co_await sb::sleep_for(spec.grace * 3);
    std::vector<sb::rank_status> ranks = co_await job.status();
    expect_text(ranks.at(1).state, "running");

    co_await job.terminate(0);
    for (; ranks.at(0).state == "running"; co_await sb::sleep_for(5ms))
        ranks = co_await job.status();
    expect_text(ranks.at(1).state, "running");

    co_await job.terminate();
    const sb::job_result outcome = co_await job.wait();
    expect(outcome.status == 128 + SIGTERM && !outcome.culprit);
    expect_text(co_await story_of(job, 1), "started, signalled 9");
}

sb::task<bool> is_listed(sb::launcher& launcher, sb::job_id id) {
    const std::vector<sb::job_summary> jobs = co_await launcher.jobs();
    co_return std::ranges::count(jobs, id, &sb::job_summary::id) != 0;
}

sb::task<> handles(sb::launcher& launcher) {
    std::optional<sb::job> job = co_await launcher.launch(sleeper());
    const sb::job_id running = job->id();
    job = co_await launcher.create(sleeper());
    const sb::job_id unstarted = job->id();
    const bool is_kept = co_await is_listed(launcher, unstarted);
    expect(is_kept);
    job.reset();
    for (bool listed = true; listed;) listed = co_await is_listed(launcher, unstarted);

    job = co_await launcher.find(running);
    const std::vector<sb::rank_status> ranks = co_await job->status();
    expect_text(ranks.at(0).state, "running");
    co_await launcher.shutdown(*job);
    job.reset();
    expect_error(co_await sb::as_result(launcher.find(running)), sb::errc::not_found, "finished");
}

// These are for a tool, and end the job of a command, which then leaves.

sb::task<> outlive_wait(sb::launcher& launcher) {
    const sb::job job = co_await launcher.find(1);
    const auto [outcome, sent] = co_await sb::when_all(job.wait(), job.signal(SIGKILL));
    expect(outcome.status == 128 + SIGKILL && outcome.culprit == 0);
}

sb::task<> outlive_shutdown(sb::launcher& launcher) { return launcher.shutdown(); }

// These are for the head's own process.

bool has_helper() { return std::ifstream("/proc/thread-self/children").peek() != EOF; }

sb::task<> shutdown(sb::launcher& launcher) {
    const sb::job first = co_await launcher.launch(sleeper());
    expect(has_helper());
    co_await launcher.shutdown(first);
    expect(!has_helper());

    const sb::job second = co_await launcher.launch(sleeper());
    const sb::job third = co_await launcher.launch(sleeper());
    co_await launcher.shutdown(second);
    const std::vector<sb::rank_status> ranks = co_await third.status();
    expect(has_helper() && ranks.at(0).state == "running");
    co_await launcher.shutdown();
    const sb::job_result outcome = co_await third.wait();
    expect(!has_helper() && outcome.message == "the launcher was shut down");
}

sb::task<> both_fail(sb::launcher& launcher) {
    for (int round = 0; round < 300; ++round) {
        const sb::job job = co_await launcher.create(shell("exit 3", 2));
        static_cast<void>(co_await sb::as_result(job.start()));
        const sb::job_result outcome = co_await job.wait();
        expect(outcome.status == 3);
    }
}

sb::task<> run_short_jobs(sb::launcher& launcher, int count) {
    for (int i = 0; i < count; ++i) {
        const sb::job job = co_await launcher.create(sb::program("true"));
        co_await launcher.iof().buffer(job.all(), 100);
        co_await launcher.iof().pull(job.all(), stream::out, STDOUT_FILENO);
        co_await job.start();
        const sb::job_result outcome = co_await job.wait();
        expect(outcome.succeeded());
    }
    co_await launcher.jobs();
}

auto open_descriptors() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

sb::task<> many_jobs(sb::launcher& launcher) {
    co_await run_short_jobs(launcher, 200);
    const auto descriptors = open_descriptors();
    const std::size_t bytes = heap_bytes();
    co_await run_short_jobs(launcher, 1800);
    expect(open_descriptors() == descriptors);
    // Less than the smallest allocation for each job.
    expect(heap_bytes() < bytes + (std::size_t{1800} * 16));
}

}  // namespace

std::size_t heap_bytes() {
    return __sanitizer_get_current_allocated_bytes != nullptr
               ? __sanitizer_get_current_allocated_bytes()
               : ::mallinfo2().uordblks;
}

sb::task<> use_launcher(sb::launcher& launcher, std::string_view name) {
    launcher_catalogue scenarios{{"events", events},
                                 {"results", results},
                                 {"refusals", refusals},
                                 {"control", control},
                                 {"handles", handles},
                                 {"shutdown", shutdown},
                                 {"both_fail", both_fail},
                                 {"many_jobs", many_jobs},
                                 {"outlive_wait", outlive_wait},
                                 {"outlive_shutdown", outlive_shutdown}};
    scenarios.merge(stream_scenarios());
    return scenarios.at(name)(launcher);
}

}  // namespace scenario
