#pragma once

#include <concepts>
#include <coroutine>
#include <memory>
#include <type_traits>
#include <utility>

#include <sideband/core/result.hpp>
#include <sideband/core/task.hpp>

namespace sideband {

/// The base of everything awaitable that is not a task. Its state lives in the awaiter, so it needs
/// no coroutine frame. It may move until it begins, and may be destroyed at any time.
///
/// `Derived` supplies:
/// - `bool begin(fiber&)`: true if it ended at once; otherwise it wakes the fiber when it ends;
/// - `result<T> outcome()`, called once after it has ended;
/// - `cancel`, from `cancellable`.
/// \private
template <class Derived, class T>
class awaitable : public cancellable {
public:
    using value_type = T;

    [[nodiscard]] bool await_ready() const noexcept { return false; }

    template <std::derived_from<detail::promise_base> Promise>
    bool await_suspend(std::coroutine_handle<Promise> caller) {
        fiber& owner = *caller.promise().owner;
        if (derived().begin(owner)) return owner.give_way(caller);
        owner.park(caller, this);
        return true;
    }

    T await_resume() { return static_cast<T>(derived().outcome().value()); }

protected:
    awaitable() = default;
    awaitable(awaitable&&) noexcept = default;
    awaitable& operator=(awaitable&&) noexcept = default;
    ~awaitable() = default;

private:
    Derived& derived() noexcept { return static_cast<Derived&>(*this); }
};

/// The record of one piece of work that ends exactly once, and of who waits for that.
/// \private
class completion {
public:
    [[nodiscard]] bool ended() const noexcept { return ended_; }

    /// Null unless it has failed.
    [[nodiscard]] const error* failure() const noexcept { return failure_.get(); }

    [[nodiscard]] bool is_awaited() const noexcept { return waiter_.is_aimed(); }

    /// Takes back a success that nobody has been told of.
    void reopen() noexcept { ended_ = false; }

    void succeed() noexcept {
        ended_ = true;
        waiter_.wake();
    }

    void fail(error cause) noexcept {
        failure_ = std::make_unique<error>(std::move(cause));
        succeed();
    }

    /// Says whether it has ended. If not, `waiter` is woken when it does.
    bool wake_on_end(fiber& waiter) noexcept {
        if (!ended_) waiter_.aim_at(waiter);
        return ended_;
    }

private:
    waker waiter_;
    bool ended_ = false;
    std::unique_ptr<error> failure_;
};

/// The usual kind of awaitable: one that does its own work. `Derived` supplies `start(scheduler&)`,
/// calls `succeed` or `fail` then or later and, unless `T` is void, supplies `T value()`.
/// On a cancelled fiber it fails without starting.
/// \private
template <class Derived, class T = void>
class operation : public awaitable<Derived, T> {
public:
    bool begin(fiber& owner) {
        if (owner.cancelled()) [[unlikely]] {
            state().fail(cancellation("the task"));
        } else {
            derived().start(owner.scheduler());
        }
        return state().wake_on_end(owner);
    }

    result<T> outcome() {
        if (const error* failure = state().failure()) return *failure;
        if constexpr (std::is_void_v<T>) {
            return {};
        } else {
            return derived().value();
        }
    }

    T await_resume() {
        if (const error* failure = state().failure()) [[unlikely]]
            throw error(*failure);
        if constexpr (!std::is_void_v<T>) return derived().value();
    }

protected:
    operation() = default;
    operation(operation&&) noexcept = default;
    ~operation() = default;

private:
    Derived& derived() noexcept { return static_cast<Derived&>(*this); }
    completion& state() noexcept { return derived(); }
};

namespace detail {

/// A task on a fiber of its own, so that it can be cancelled apart from its awaiter.
template <class T>
class [[nodiscard]] subtask final : public awaitable<subtask<T>, T> {
public:
    explicit subtask(task<T> work) noexcept : child_(std::move(work)) {}

    bool begin(fiber& owner) {
        if (owner.cancelled()) cancel();
        if (begin_shielded(owner)) return true;
        // Its first steps may have cancelled the owner, which was not yet waiting on it.
        if (owner.cancelled()) cancel();
        return false;
    }

    bool begin_shielded(fiber& owner) { return child_.start(owner); }

    void cancel() noexcept override { child_.cancel(); }

    T await_resume() { return child_.work.await_resume(); }

    /// Exceptions other than `error` are not outcomes, and pass through.
    result<T> outcome() {
        try {
            if constexpr (std::is_void_v<T>) {
                await_resume();
                return {};
            } else {
                return await_resume();
            }
        } catch (const error& failure) {
            return failure;
        }
    }

private:
    struct child final : fiber {
        explicit child(task<T> root) noexcept : work(std::move(root)) {}

        bool start(fiber& owner) {
            bind(owner.scheduler(), work.attach(*this), owner.duty());
            run();
            if (!has_ended()) parent.aim_at(owner);
            return has_ended();
        }

        void ended() noexcept override { parent.wake(); }

        task<T> work;
        waker parent;
    };

    child child_;
};

template <class Work>
struct held {
    using type = Work;
};
template <class T>
struct held<task<T>> {
    using type = subtask<T>;
};
template <class Work>
    requires requires { std::declval<Work>().operator co_await(); }
struct held<Work> {
    using type = decltype(std::declval<Work>().operator co_await());
};

/// How a combinator keeps its argument: an lvalue operation by reference, an rvalue by value, a
/// task as a subtask, and a handle as its awaiter.
template <class Work>
using held_t = typename held<Work>::type;

template <class Work>
using value_of = typename std::remove_cvref_t<Work>::value_type;

template <class Work>
class [[nodiscard]] caught final : public awaitable<caught<Work>, result<value_of<Work>>> {
public:
    explicit caught(Work&& work) : work_(std::forward<Work>(work)) {}

    bool begin(fiber& owner) { return work_.begin(owner); }
    void cancel() noexcept override { work_.cancel(); }
    result<value_of<Work>> await_resume() { return work_.outcome(); }
    result<result<value_of<Work>>> outcome() { return await_resume(); }

private:
    held_t<Work> work_;
};

template <class T>
class [[nodiscard]] shielded final : public awaitable<shielded<T>, T> {
public:
    explicit shielded(task<T> work) noexcept : work_(std::move(work)) {}

    bool begin(fiber& owner) { return work_.begin_shielded(owner); }
    void cancel() noexcept override {}
    T await_resume() { return work_.await_resume(); }
    result<T> outcome() { return work_.outcome(); }

private:
    subtask<T> work_;
};

class [[nodiscard]] yield_operation final : public operation<yield_operation>,
                                            public completion,
                                            runnable {
public:
    void start(scheduler& on) noexcept { on.schedule_next_turn(*this); }
    void cancel() noexcept override {}

private:
    void run() noexcept override { succeed(); }
};

}  // namespace detail

/// A task or an operation. A task is passed as an rvalue.
template <class Work>
concept work = requires(detail::held_t<Work>& held, fiber& owner) {
    { held.begin(owner) } -> std::same_as<bool>;
};

/// Gives the outcome of `what` as a `result` instead of throwing it.
template <work Work>
detail::caught<Work> as_result(Work&& what) {
    return detail::caught<Work>(std::forward<Work>(what));
}

/// Runs `what` to its end even if the awaiting task is cancelled; for cleaning up.
template <class T>
detail::shielded<T> shield(task<T> what) noexcept {
    return detail::shielded<T>(std::move(what));
}

/// Lets the loop look at the outside world and run other tasks.
inline detail::yield_operation yield() noexcept { return {}; }

}  // namespace sideband
