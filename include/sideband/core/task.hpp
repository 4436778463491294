#pragma once

#include <concepts>
#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include <sideband/core/fiber.hpp>
#include <sideband/core/invariant.hpp>

namespace sideband {

template <class T = void>
class task;

namespace detail {

class promise_base {
    struct return_to_caller : std::suspend_always {
        template <class Promise>
        void await_suspend(std::coroutine_handle<Promise> self) const noexcept {
            const promise_base& ended = self.promise();
            if (ended.caller && ended.owner->give_way(ended.caller)) return;
            ended.owner->hand_over(ended.caller);
        }
    };

public:
    [[nodiscard]] std::suspend_always initial_suspend() const noexcept { return {}; }
    [[nodiscard]] return_to_caller final_suspend() const noexcept { return {}; }
    void unhandled_exception() noexcept { failure = std::current_exception(); }

    fiber* owner = nullptr;
    std::coroutine_handle<> caller;
    std::exception_ptr failure;
};

template <class T>
class promise : public promise_base {
public:
    task<T> get_return_object() noexcept;

    template <std::convertible_to<T> Value = T>
    void return_value(Value&& value) {
        value_.emplace(std::forward<Value>(value));
    }

    T take() {
        if (!value_) std::rethrow_exception(failure);
        return std::move(*value_);
    }

private:
    std::optional<T> value_;
};

template <>
class promise<void> : public promise_base {
public:
    task<void> get_return_object() noexcept;
    void return_void() const noexcept {}

    void take() const {
        if (failure) std::rethrow_exception(failure);
    }
};

/// Gives the awaiting task's fiber, without suspending.
class this_fiber {
public:
    [[nodiscard]] bool await_ready() const noexcept { return false; }

    template <std::derived_from<promise_base> Promise>
    bool await_suspend(std::coroutine_handle<Promise> caller) noexcept {
        found_ = caller.promise().owner;
        return false;
    }

    [[nodiscard]] fiber* await_resume() const noexcept { return found_; }

private:
    fiber* found_ = nullptr;
};

}  // namespace detail

/// A coroutine that starts when it is awaited, once, and gives a `T` or throws. It inherits its
/// awaiter's cancellation. Inside one, await only other tasks and Sideband's operations.
/// As after any await, other tasks may run before its caller goes on, so that a busy caller cannot
/// starve the loop.
template <class T>
class [[nodiscard]] task {
public:
    using promise_type = detail::promise<T>;
    using value_type = T;

    /// \private
    explicit task(std::coroutine_handle<promise_type> frame) noexcept : frame_(frame) {}
    task(task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}

    task& operator=(task&& other) noexcept {
        std::swap(frame_, other.frame_);
        return *this;
    }

    ~task() {
        if (frame_) frame_.destroy();
    }

    [[nodiscard]] bool await_ready() const noexcept { return false; }

    template <std::derived_from<detail::promise_base> Promise>
    void await_suspend(std::coroutine_handle<Promise> caller) noexcept {
        fiber& owner = *caller.promise().owner;
        owner.hand_over(attach(owner, caller));
    }

    T await_resume() { return frame_.promise().take(); }

    /// For those who run fibers: readies the task to run on `owner`, and gives its coroutine.
    /// \private
    std::coroutine_handle<> attach(fiber& owner, std::coroutine_handle<> caller = {}) noexcept {
        detail::invariant(frame_ && frame_.promise().owner == nullptr, "a task is awaited once");
        frame_.promise().owner = &owner;
        frame_.promise().caller = caller;
        return frame_;
    }

private:
    std::coroutine_handle<promise_type> frame_;
};

template <class T>
task<T> detail::promise<T>::get_return_object() noexcept {
    return task<T>(std::coroutine_handle<promise>::from_promise(*this));
}

inline task<void> detail::promise<void>::get_return_object() noexcept {
    return task<void>(std::coroutine_handle<promise>::from_promise(*this));
}

}  // namespace sideband
