#include "source.hpp"

#include <limits>

#include <fmt/format.h>

#include <sideband/io/retry.hpp>
#include <sideband/io/timers.hpp>

namespace sideband::iof {
namespace {

/// More than a pipe holds, so a drain ends even if the writer never pauses.
constexpr std::size_t most_to_drain = std::size_t{2} << 20U;

/// Nothing tells a process that it has been brought to the foreground.
constexpr duration background_poll = std::chrono::milliseconds(100);

}  // namespace

source::source(io::loop& loop, hub& to, io::file from, flow way, name who, stream which,
               writable_bytes scratch)
    : loop_(&loop),
      hub_(&to),
      from_(std::move(from)),
      way_(way),
      who_(who),
      which_(which),
      scratch_(scratch) {
    if (way == flow::output && (which == stream::out || which == stream::err)) lines_.emplace();
}

task<> source::run() {
    const result<> outcome = co_await as_result(pass_on_all());
    drains_done_ = std::numeric_limits<std::uint64_t>::max();
    drained_.notify_all();
    outcome.throw_if_failed();
}

task<> source::pass_on_all() {
    const result<> pumped = co_await as_result(pump());
    from_.reset();
    if (lines_) ready_ = lines_->flush();
    if (!ready_.empty()) co_await emit(std::move(ready_));
    co_await emit({});
    pumped.throw_if_failed();
    if (way_ == flow::input && !had_reader_) {
        throw error(errc::not_found,
                    fmt::format("no process of {} takes {}", who_, to_string(which_)));
    }
}

/// Until the end of the stream, or until nobody wants any more.
task<> source::pump() {
    std::uint64_t serving = 0;
    for (std::size_t drained = 0;;) {
        if (serving == drains_done_) {
            serving = drains_asked_;
            drained = 0;
        }
        const bool is_draining = serving != drains_done_;
        const io::status got = co_await read(!is_draining);
        const bool is_quiet = got.would_block() || got.error == EBUSY;
        if (got.failed() && !is_quiet)
            throw system_failure(got.error, "cannot read " + from_->label());
        if (!is_quiet && got.value == 0) co_return;

        drained += got.value;
        const bool is_drained = is_draining && (is_quiet || drained > most_to_drain);
        if (is_drained && stopping_ && serving == drains_asked_) co_return;
        if (!ready_.empty()) {
            const bool is_wanted = co_await emit(std::move(ready_));
            if (!is_wanted) co_return;
        }
        if (lines_ && (is_drained || (is_quiet && lines_->deadline() <= loop_->now()))) {
            if (buffer rest = lines_->flush(); !rest.empty()) co_await emit(std::move(rest));
        }
        if (is_drained) {
            drains_done_ = serving;
            drained_.notify_all();
        } else if (got.error == EBUSY) {
            co_await sleep_for(background_poll);
        }
    }
}

/// Gives "would block" if it is not to wait, was interrupted, or has an unfinished line to show.
task<io::status> source::read(bool patiently) {
    if (const io::status got = try_read(); !got.would_block() || !patiently) {
        // An endless file never suspends, and must not starve the loop.
        if (loop_->charge(static_cast<int>(got.value / 4096))) co_await yield();
        co_return got;
    }
    auto attempts = io::retry(
        from_->number(), io::interest::read, [this] { return try_read(); },
        io::first_try::next_turn);
    const time_point deadline = lines_ ? lines_->deadline() : never;
    waiting_ = &attempts;
    const auto got = co_await as_result(with_timeout(attempts, deadline - loop_->now()));
    const bool was_interrupted = std::exchange(waiting_, nullptr) == nullptr;
    if (!got && (was_interrupted || got.code() == errc::timed_out)) co_return try_read();
    co_return *got;
}

io::status source::try_read() {
    const io::status got = from_->try_read(scratch_);
    if (got.value == 0) return got;
    const bytes_view bytes = scratch_.first(got.value);
    ready_ = lines_ ? lines_->add(to_text(bytes), loop_->now()) : buffer(bytes);
    return got;
}

/// Output that nobody reads is dropped, so that its writer can go on. Input is not read in vain.
task<bool> source::emit(buffer bytes) {
    const chunk sent(who_, which_, loop_->backend().host().wall_time(), std::move(bytes));
    const bool has_reader = co_await hub_->emit(way_, sent);
    moved_ += sent.bytes().size();
    had_reader_ = had_reader_ || has_reader;
    co_return has_reader || way_ == flow::output;
}

task<> source::drain() {
    const std::uint64_t ticket = ++drains_asked_;
    interrupt();
    while (drains_done_ < ticket) co_await drained_.wait();
}

void source::stop() noexcept {
    if (std::exchange(stopping_, true)) return;
    ++drains_asked_;
    interrupt();
}

void source::interrupt() noexcept {
    if (waiting_ != nullptr) std::exchange(waiting_, nullptr)->cancel();
}

}  // namespace sideband::iof
