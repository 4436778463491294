#pragma once

#include <coroutine>
#include <cstdint>
#include <utility>

#include <sideband/core/scheduler.hpp>

namespace sideband {

/// Something that a fiber can be waiting on.
class cancellable {
public:
    /// Asks it to end early. It still ends exactly once, and one that has ended ignores this.
    virtual void cancel() noexcept = 0;

protected:
    cancellable() = default;
    cancellable(cancellable&&) = default;
    cancellable& operator=(cancellable&&) = default;
    ~cancellable() = default;
};

class fiber;

/// The means to wake one fiber, once. It lapses if the fiber is destroyed first, as it is when what
/// the fiber awaits belongs to another.
class waker {
public:
    waker() = default;
    /// Only one that is not aimed may move.
    waker(waker&& /*idle*/) noexcept {}
    ~waker() { release(); }

    inline void aim_at(fiber& target) noexcept;
    inline void wake() noexcept;
    [[nodiscard]] bool is_aimed() const noexcept { return target_ != nullptr; }

private:
    friend fiber;

    inline fiber* release() noexcept;

    fiber* target_ = nullptr;
};

/// One chain of tasks, each awaiting the next: the unit of scheduling and of cancellation.
///
/// Control passes between its tasks through the loop in `run`, never by a tail call, so the stack
/// stays flat at any optimisation level.
class fiber : public runnable {
public:
    [[nodiscard]] sideband::scheduler& scheduler() const noexcept { return *scheduler_; }
    [[nodiscard]] bool cancelled() const noexcept { return cancelled_; }
    [[nodiscard]] sideband::duty duty() const noexcept { return duty_; }
    [[nodiscard]] bool is_application() const noexcept final {
        return duty_ == sideband::duty::application;
    }

    /// Permanent: the present wait is cancelled, and every later one fails at once.
    void cancel() noexcept {
        if (std::exchange(cancelled_, true)) return;
        if (awaited_ != nullptr) awaited_->cancel();
    }

    /// Runs `coroutine` as soon as the current one has suspended; null ends the fiber.
    void hand_over(std::coroutine_handle<> coroutine) noexcept {
        next_ = coroutine;
        state_ = coroutine ? state::running : state::ended;
    }

    /// Leaves `coroutine` suspended until `wake`.
    void park(std::coroutine_handle<> coroutine, cancellable* awaited) noexcept {
        next_ = coroutine;
        awaited_ = awaited;
        state_ = state::parked;
    }

    /// Leaves `coroutine` suspended until the next turn, if this one is over. Says whether it did.
    bool give_way(std::coroutine_handle<> coroutine) noexcept {
        if (!scheduler_->charge()) [[likely]]
            return false;
        park(coroutine, nullptr);
        scheduler_->schedule_next_turn(*this);
        return true;
    }

    void wake() noexcept {
        awaited_ = nullptr;
        scheduler_->schedule(*this);
    }

    void run() noexcept final {
        // One that began during the pause was begun by something that must get on.
        if (scheduler_->is_paused() && is_application() && born_in_ != scheduler_->era())
            [[unlikely]]
            return scheduler_->set_aside(*this);
        state_ = state::running;
        while (state_ == state::running) next_.resume();
        if (state_ == state::ended) ended();
    }

protected:
    fiber() = default;
    fiber(fiber&&) = default;
    ~fiber() {
        if (waker_ != nullptr) waker_->release();
    }

    void bind(sideband::scheduler& to, std::coroutine_handle<> root, sideband::duty as) noexcept {
        scheduler_ = &to;
        duty_ = as;
        born_in_ = to.era();
        next_ = root;
    }

    [[nodiscard]] bool has_ended() const noexcept { return state_ == state::ended; }

private:
    friend waker;

    enum class state : unsigned char { parked, running, ended };

    /// The root task has finished. This may destroy the fiber.
    virtual void ended() noexcept = 0;

    sideband::scheduler* scheduler_ = nullptr;
    std::coroutine_handle<> next_;
    cancellable* awaited_ = nullptr;
    waker* waker_ = nullptr;
    state state_ = state::parked;
    bool cancelled_ = false;
    sideband::duty duty_ = sideband::duty::application;
    std::uint32_t born_in_ = 0;
};

inline void waker::aim_at(fiber& target) noexcept {
    release();
    target_ = &target;
    target.waker_ = this;
}

[[gnu::always_inline]] inline void waker::wake() noexcept {
    if (fiber* target = release()) target->wake();
}

inline fiber* waker::release() noexcept {
    if (target_ != nullptr) target_->waker_ = nullptr;
    return std::exchange(target_, nullptr);
}

}  // namespace sideband
