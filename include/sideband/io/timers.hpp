#pragma once

#include <chrono>
#include <utility>

#include <sideband/core/operation.hpp>
#include <sideband/core/time.hpp>
#include <sideband/io/loop.hpp>

namespace sideband {
namespace detail {

class [[nodiscard]] sleep_operation final : public operation<sleep_operation>,
                                            public completion,
                                            io::timer {
public:
    sleep_operation(duration span, time_point limit) noexcept : span_(span), limit_(limit) {}

    bool begin(fiber& owner) {
        if (owner.is_application()) set_purpose(purpose::sleep);
        return operation::begin(owner);
    }

    void start(scheduler& on) {
        io::loop& loop = io::loop::of(on);
        loop.start(*this, std::min(later_by(loop.now(), span_), limit_));
    }

    void cancel() noexcept override {
        if (!running()) return;
        stop();
        fail(cancellation("a sleep"));
    }

private:
    void expire() noexcept override { succeed(); }

    duration span_;
    time_point limit_;
};

error timeout_from(const error& cancelled, duration limit);

template <class Work>
class [[nodiscard]] timed final : public awaitable<timed<Work>, value_of<Work>>, io::timer {
public:
    timed(Work&& work, duration limit) : work_(std::forward<Work>(work)), limit_(limit) {}

    bool begin(fiber& owner) {
        io::loop& loop = io::loop::of(owner.scheduler());
        if (owner.is_application()) set_purpose(purpose::timeout);
        // A task may compute before it first suspends, and that counts.
        constexpr bool runs_code = std::is_same_v<Work, task<value_of<Work>>>;
        if (runs_code) loop.start(*this, later_by(loop.now(), limit_));
        if (work_.begin(owner)) return true;
        if (!runs_code) loop.start(*this, later_by(loop.now(), limit_));
        return false;
    }

    void cancel() noexcept override {
        stop();
        work_.cancel();
    }

    value_of<Work> await_resume() {
        stop();
        if (expired_) [[unlikely]]
            return static_cast<value_of<Work>>(outcome().value());
        return work_.await_resume();
    }

    result<value_of<Work>> outcome() {
        stop();
        auto ended = work_.outcome();
        if (expired_ && ended.code() == errc::cancelled) return timeout_from(ended.error(), limit_);
        return ended;
    }

private:
    void expire() noexcept override {
        expired_ = true;
        work_.cancel();
    }

    held_t<Work> work_;
    duration limit_;
    bool expired_ = false;
};

}  // namespace detail

/// Ends no sooner than `span` from now. Cancelled, it fails at once.
template <class Rep, class Period>
detail::sleep_operation sleep_for(std::chrono::duration<Rep, Period> span) noexcept {
    return {to_duration(span), never};
}

/// `deadline` is on the loop's clock, `io::loop::now`.
inline detail::sleep_operation sleep_until(time_point deadline) noexcept {
    return {duration::max(), deadline};
}

/// Cancels `what` once `limit` has passed, waits for it to end, and fails with `timed_out` if the
/// cancellation ended it. Work that completed all the same gives its result.
template <work Work, class Rep, class Period>
detail::timed<Work> with_timeout(Work&& what, std::chrono::duration<Rep, Period> limit) {
    return {std::forward<Work>(what), to_duration(limit)};
}

}  // namespace sideband
