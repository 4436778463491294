#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <vector>

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "scenario.hpp"

// Only a sanitizer defines it, and then mallinfo2 knows nothing.
// NOLINTNEXTLINE(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace scenario {
namespace {

using sb::iof::role;
using sb::iof::stream;
using kind = sb::rank_event::kind;

constexpr stream extra{7};

sb::program shell(std::string_view script, int count = 1) {
    return sb::program("sh", "-c", script).set_count(count);
}

sb::program sleeper(int count = 1) { return sb::program("sleep", "600").set_count(count); }

class pipe_ends {
public:
    pipe_ends() { expect(::pipe2(ends_.data(), O_CLOEXEC | O_NONBLOCK) == 0); }
    pipe_ends(pipe_ends&&) = delete;
    ~pipe_ends() {
        ::close(reader());
        close_writer();
    }

    [[nodiscard]] int reader() const { return ends_[0]; }
    [[nodiscard]] int writer() const { return ends_[1]; }
    void close_writer() { ::close(std::exchange(ends_[1], -1)); }

    void put(std::string_view text) const {
        expect(::write(writer(), text.data(), text.size()) == std::ssize(text));
    }

    /// What is in it now.
    [[nodiscard]] std::string take() const {
        std::string text(4096, '\0');
        text.resize(std::max<ssize_t>(::read(reader(), text.data(), text.size()), 0));
        return text;
    }

private:
    std::array<int, 2> ends_{};
};

sb::task<std::string> next_text(sb::iof::subscription& from) {
    const auto next = co_await from.next();
    co_return std::string(next.value().text());
}

sb::task<std::string> all_text(sb::iof::subscription& from) {
    for (std::string text;;) {
        const auto next = co_await from.next();
        if (!next) co_return text;
        text += next->text();
    }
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

    sb::iof::client& streams = launcher.iof();
    const pipe_ends pipe;
    expect_error(co_await as_result(streams.publish(job.all(), extra, role::source, pipe.reader())),
                 invalid, "one process");
    expect_error(co_await as_result(streams.publish(job.rank(0), extra, role::source, -1)),
                 std::errc::bad_file_descriptor);
    expect_error(co_await as_result(streams.pull(job.all(), extra, pipe.reader())),
                 std::errc::bad_file_descriptor);
    expect_error(co_await as_result(streams.unpublish(job.rank(0), extra)), sb::errc::not_found);
    pipe.put("unwanted");
    const sb::iof::route input = co_await streams.push(pipe.reader(), job.all());
    expect_error(co_await as_result(input.done()), sb::errc::not_found, "takes stdin");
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
    job.reset();
    for (bool listed = true; listed;) listed = co_await is_listed(launcher, unstarted);

    job = co_await launcher.find(running);
    const std::vector<sb::rank_status> ranks = co_await job->status();
    expect_text(ranks.at(0).state, "running");
    co_await launcher.shutdown(*job);
    job.reset();
    expect_error(co_await sb::as_result(launcher.find(running)), sb::errc::not_found, "finished");
}

sb::task<> pull_and_push(sb::launcher& launcher) {
    sb::job_spec spec(shell("cat; echo done >&2", 2));
    spec.input_rank = sb::any_rank;
    const sb::job job = co_await launcher.create(spec);
    pipe_ends input;
    const pipe_ends output;
    const pipe_ends errors;
    sb::iof::client& streams = launcher.iof();
    const sb::iof::route pulled = co_await streams.pull(job.all(), stream::out, output.writer());
    co_await streams.pull(job.rank(1), stream::err, errors.writer(), sb::iof::format().label());
    const sb::iof::route pushed = co_await streams.push(input.reader(), job.all());
    input.put("hello\n");
    input.close_writer();
    co_await job.start();
    co_await job.wait();
    expect_text(output.take(), "hello\nhello\n");
    expect_text(errors.take(), "[1] done\n");
    co_await sb::when_all(pulled.done(), pushed.done());
    expect(pushed.bytes_moved() == 6 && pulled.bytes_moved() == 12);
}

sb::task<> publish(sb::launcher& launcher) {
    const sb::job job = co_await launcher.create(sleeper());
    sb::iof::client& streams = launcher.iof();
    const sb::name who = job.rank(0);
    const pipe_ends from;
    const pipe_ends to;
    for (const std::string_view text : {"first", "once more"}) {
        co_await streams.publish(who, extra, role::source, from.reader());
        auto chunks = co_await streams.subscribe(who, extra);
        from.put(text);
        co_await streams.unpublish(who, extra);
        // Under the command, what it has retained comes first.
        std::optional<sb::iof::chunk> chunk = co_await chunks.next();
        while (chunk.value().text() != text) chunk = co_await chunks.next();
        expect(chunk->source() == who && chunk->stream() == extra);
        expect_text(co_await all_text(chunks), "");
    }

    const sb::iof::route sink = co_await streams.publish(who, extra, role::sink, to.writer());
    const sb::iof::route pushed = co_await streams.push(from.reader(), job.all(), extra);
    from.put("inward");
    pushed.stop();
    co_await sink.done();
    expect_text(to.take(), "inward");
}

sb::task<> flush(sb::launcher& launcher) {
    const sb::job job = co_await launcher.create(sleeper());
    sb::iof::client& streams = launcher.iof();
    const pipe_ends source;
    const pipe_ends sink;
    co_await streams.pull(job.all(), stream::out, sink.writer());
    co_await streams.publish(job.rank(0), stream::out, role::source, source.reader());
    source.put("no newline");
    co_await streams.flush(job.all());
    expect_text(sink.take(), "no newline");

    const int full = ::open("/dev/full", O_WRONLY | O_CLOEXEC);
    co_await streams.pull(job.all(), stream::out, full);
    ::close(full);
    source.put("lost");
    expect_error(co_await sb::as_result(streams.flush(job.all())), std::errc::no_space_on_device);
    co_await streams.unpublish(job.rank(0), stream::out);
}

sb::task<> buffer(sb::launcher& launcher) {
    const sb::job job = co_await launcher.create(shell("seq 10000"));
    sb::iof::client& streams = launcher.iof();
    co_await streams.buffer(job.all(), 10);
    co_await job.start();
    co_await job.wait();
    auto late = co_await streams.subscribe(job.all(), stream::out);
    const std::string kept = co_await all_text(late);
    // Under the command, which retains more of every job.
    expect(kept.ends_with("999\n10000\n") && (kept.size() == 10 || kept.starts_with("1\n2\n")));
    const pipe_ends sink;
    co_await streams.replay(job.all(), stream::err, sink.writer());
    expect_text(sink.take(), "");
}

sb::task<> pacing(sb::launcher& launcher) {
    const sb::job job = co_await launcher.create(shell("yes | head -c 4000000"));
    std::optional idle = co_await launcher.iof().subscribe(job.all(), stream::out);
    auto eager = co_await launcher.iof().subscribe(job.all(), stream::out);
    co_await job.start();
    std::size_t got = 0;
    for (bool is_held_up = false; !is_held_up;) {
        const auto next = co_await sb::as_result(sb::with_timeout(eager.next(), 100ms));
        if (next) got += next->value().bytes().size();
        is_held_up = !next && got != 0;
    }
    expect(got < 1'000'000);
    idle.reset();
    const std::string rest = co_await all_text(eager);
    expect(got + rest.size() == 4'000'000);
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

std::size_t heap_bytes() {
    return __sanitizer_get_current_allocated_bytes != nullptr
               ? __sanitizer_get_current_allocated_bytes()
               : ::mallinfo2().uordblks;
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

sb::task<> use_launcher(sb::launcher& launcher, std::string_view name) {
    const std::map<std::string_view, sb::task<> (*)(sb::launcher&)> scenarios{
        {"events", events},
        {"results", results},
        {"refusals", refusals},
        {"control", control},
        {"handles", handles},
        {"pull_and_push", pull_and_push},
        {"publish", publish},
        {"flush", flush},
        {"buffer", buffer},
        {"pacing", pacing},
        {"shutdown", shutdown},
        {"both_fail", both_fail},
        {"many_jobs", many_jobs},
        {"outlive_wait", outlive_wait},
        {"outlive_shutdown", outlive_shutdown}};
    return scenarios.at(name)(launcher);
}

}  // namespace scenario
