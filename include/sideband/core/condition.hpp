#pragma once

#include <sideband/core/list.hpp>
#include <sideband/core/operation.hpp>

namespace sideband {

/// Lets tasks of one loop wait for a change: `while (!ready) co_await changed.wait();`
class condition {
public:
    /// \private
    class [[nodiscard]] waiter final : public operation<waiter>,
                                       public completion,
                                       public detail::hook<> {
    public:
        explicit waiter(condition& on) noexcept : on_(&on) {}

        void start(scheduler& /*unused*/) noexcept { on_->waiters_.push_back(*this); }

        void cancel() noexcept override {
            if (!linked()) return;
            unlink();
            fail(cancellation("a wait"));
        }

    private:
        condition* on_;
    };

    condition() = default;
    condition(condition&&) = delete;

    /// Those still waiting fail with `closed`.
    ~condition() {
        while (waiter* next = waiters_.pop_front()) {
            next->fail(error(errc::closed, "what a task was waiting for has been destroyed"));
        }
    }

    /// Ends at the next notification; earlier ones are not remembered.
    waiter wait() noexcept { return waiter(*this); }

    [[nodiscard]] bool has_waiters() const noexcept { return !waiters_.empty(); }

    /// Ends the oldest wait, if there is one.
    void notify_one() noexcept {
        if (waiter* next = waiters_.pop_front()) next->succeed();
    }

    void notify_all() noexcept {
        while (has_waiters()) notify_one();
    }

private:
    detail::list<waiter> waiters_;
};

}  // namespace sideband
