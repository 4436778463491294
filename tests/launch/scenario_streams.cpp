// A launcher's I/O forwarding.
#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include <fcntl.h>
#include <unistd.h>

#include "launcher_scenarios.hpp"

namespace scenario {
namespace {

using sb::iof::role;
using sb::iof::stream;

constexpr stream extra{7};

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

sb::task<std::string> all_text(sb::iof::subscription& from) {
    for (std::string text;;) {
        const auto next = co_await from.next();
        if (!next) co_return text;
        text += next->text();
    }
}

sb::task<> stream_refusals(sb::launcher& launcher) {
    using sb::as_result;
    const sb::job job = co_await launcher.launch(sleeper());
    sb::iof::client& streams = launcher.iof();
    const pipe_ends pipe;
    expect_error(co_await as_result(streams.publish(job.all(), extra, role::source, pipe.reader())),
                 sb::errc::invalid_argument, "one process");
    expect_error(co_await as_result(streams.publish(job.rank(0), extra, role::source, -1)),
                 std::errc::bad_file_descriptor);
    expect_error(co_await as_result(streams.pull(job.all(), extra, pipe.reader())),
                 std::errc::bad_file_descriptor);
    expect_error(co_await as_result(streams.unpublish(job.rank(0), extra)), sb::errc::not_found);
    expect_error(co_await as_result(streams.push(pipe.reader(), job.all(), stream{0xffff'ffff})),
                 sb::errc::invalid_argument, "reserved");
    pipe.put("unwanted");
    const sb::iof::route input = co_await streams.push(pipe.reader(), job.all());
    expect_error(co_await as_result(input.done()), sb::errc::not_found, "takes stdin");
    co_await launcher.shutdown(job);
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

sb::task<int> count_events(sb::job_events& from) {
    for (int count = 0;; ++count) {
        const auto next = co_await from.next();
        if (!next) co_return count;
    }
}

sb::task<> two_readers(sb::launcher& launcher) {
    const sb::job job =
        co_await launcher.create(shell("for n in 1 2 3; do echo $n; sleep 0; done"));
    auto chunks = co_await launcher.iof().subscribe(job.all(), stream::out);
    sb::job_events events = job.events();
    const auto got = co_await sb::when_all(all_text(chunks), all_text(chunks), count_events(events),
                                           count_events(events), job.start());
    std::string text = std::get<0>(got) + std::get<1>(got);
    std::ranges::sort(text);
    expect_text(text, "\n\n\n123");
    // It starts, it exits, and its output is complete.
    expect(std::get<2>(got) + std::get<3>(got) == 3);
}

sb::task<> faulty_filter(sb::launcher& launcher) {
    const sb::job job = co_await launcher.create(shell("echo a line"));
    const pipe_ends sink;
    sb::iof::format faulty;
    faulty.show([](sb::name /*source*/) -> bool { throw std::out_of_range("a slip"); });
    const sb::iof::route broken =
        co_await launcher.iof().pull(job.all(), stream::out, sink.writer(), faulty);
    co_await launcher.iof().pull(job.all(), stream::out, sink.writer());
    co_await job.start();
    expect_error(co_await sb::as_result(broken.done()), sb::errc::invalid_argument, "a slip");
    co_await job.wait();
    expect_text(sink.take(), "a line\n");
}

/// `path` is where a record of `set` keeps that stream of the job's rank 0.
sb::task<> expect_both_recorded(sb::iof::client& streams, sb::job job, sb::name set, stream which,
                                std::string path) {
    std::ofstream(path) << "from an earlier run";
    co_await streams.record(set, which, "recorded");
    const pipe_ends from;
    for (const std::string_view text : {"first ", "second"}) {
        co_await streams.publish(job.rank(0), which, role::source, from.reader());
        from.put(text);
        co_await streams.unpublish(job.rank(0), which);
    }
    co_await streams.flush(job.all());
    std::string kept;
    std::getline(std::ifstream(path), kept);
    expect_text(kept, "first second");
}

sb::task<> record_twice(sb::launcher& launcher) {
    const sb::job job = co_await launcher.create(sleeper());
    std::filesystem::create_directory("recorded");
    const std::string as_main_job = "recorded/rank-0.7";
    const std::string as_other_job = "recorded/job-" + std::to_string(job.id()) + ".rank-0.stdout";
    co_await expect_both_recorded(launcher.iof(), job, job.all(), extra, as_main_job);
    co_await expect_both_recorded(launcher.iof(), job, sb::any_peer, stream::out, as_other_job);
}

}  // namespace

launcher_catalogue stream_scenarios() {
    return {{"stream_refusals", stream_refusals},
            {"pull_and_push", pull_and_push},
            {"publish", publish},
            {"flush", flush},
            {"buffer", buffer},
            {"pacing", pacing},
            {"two_readers", two_readers},
            {"faulty_filter", faulty_filter},
            {"record_twice", record_twice}};
}

}  // namespace scenario
