#include "run_streams.hpp"

#include <unistd.h>

#include "all_jobs.hpp"

namespace sideband::command {
namespace {

/// How much output `sideband logs` can show.
constexpr std::size_t log_bytes = std::size_t{1} << 20U;

}  // namespace

task<> job_streams::connect(const job& main, const run_options& chosen, bool is_restarting) {
    iof::client& streams = head_->iof();
    iof::format style = chosen.style;
    style.main_job(main.id());
    co_await streams.buffer(any_peer, log_bytes);
    // One file must have one writer, or lines would mix.
    if (style.as_json || loop_->backend().host().is_same_file(STDOUT_FILENO, STDERR_FILENO)) {
        co_await add_sink(streams.pull(any_peer, iof::out_and_err(), STDOUT_FILENO, style));
    } else {
        co_await add_sink(streams.pull(any_peer, iof::stream::out, STDOUT_FILENO, style));
        co_await add_sink(streams.pull(any_peer, iof::stream::err, STDERR_FILENO, style));
    }
    if (!chosen.output_dir.empty()) {
        co_await add_sink(streams.record(any_peer, iof::out_and_err(), chosen.output_dir, main.id(),
                                         is_restarting));
    }
    if (!chosen.spec.input_rank) co_return;
    input_ = co_await streams.push(STDIN_FILENO, main.all());
    watchers_.spawn(watch(*input_));
}

task<> job_streams::add_sink(task<iof::route> opening) {
    const iof::route sink = co_await opening;
    sinks_.push_back(sink);
    watchers_.spawn(watch(sink));
}

task<> job_streams::watch(iof::route watched) {
    const result<> ended = co_await as_result(watched.done());
    // Input that comes when no rank is left to read it is no fault.
    if (ended || ended.code() == errc::not_found || failure_) co_return;
    failure_ = ended.error();
    co_await terminate_all(*head_);
}

std::uint64_t job_streams::bytes_written() const noexcept {
    std::uint64_t total = 0;
    for (const iof::route& each : sinks_) total += each.bytes_moved();
    return total;
}

void job_streams::drop_output() noexcept {
    has_dropped_output_ = true;
    for (const iof::route& each : sinks_) each.stop();
}

}  // namespace sideband::command
