#pragma once

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include <sideband/core/list.hpp>
#include <sideband/core/operation.hpp>

namespace sideband {

/// Owns tasks that run side by side. The first to throw cancels the others, and `join` throws it.
///
/// `with_scope` is the way to get one inside a task. An object with background work can also keep
/// one as a member: children that are still suspended when it is destroyed are destroyed with it.
class scope {
public:
    /// \private
    class [[nodiscard]] joiner final : public awaitable<joiner, void> {
    public:
        explicit joiner(scope& owner) noexcept : scope_(&owner) {}

        bool begin(fiber& owner) noexcept {
            if (owner.cancelled()) cancel();
            if (!scope_->empty()) scope_->joining_.aim_at(owner);
            return scope_->empty();
        }

        void cancel() noexcept override {
            scope_->interrupted_ = true;
            scope_->cancel();
        }

        result<> outcome() {
            try {
                await_resume();
                return {};
            } catch (const error& failure) {
                return failure;
            }
        }

        void await_resume() const {
            if (scope_->failure_) std::rethrow_exception(std::exchange(scope_->failure_, nullptr));
        }

    private:
        scope* scope_;
    };

    explicit scope(scheduler& on, duty as = duty::application) noexcept
        : scheduler_(&on), duty_(as) {}
    explicit scope(const fiber& parent) noexcept : scope(parent.scheduler(), parent.duty()) {}
    scope(scope&&) = delete;

    ~scope() { clear(); }

    /// `work` starts once the caller has suspended. What it refers to must outlive the scope.
    /// Gives its fiber, by which it alone can be cancelled until it ends.
    fiber& spawn(task<> work) {
        auto* added = new child(*this, std::move(work));
        children_.push_back(*added);
        if (cancelled_) added->cancel();
        added->wake();
        return *added;
    }

    /// Cancels every child, those spawned later too. Their `cancelled` errors are not failures.
    void cancel() noexcept {
        cancelled_ = true;
        children_.for_each([](child& each) { each.cancel(); });
    }

    /// Destroys the children where they are suspended. None of them may call this.
    void clear() noexcept {
        while (child* newest = children_.back()) delete newest;
    }

    [[nodiscard]] bool empty() const noexcept { return children_.empty(); }

    /// Ends when no child is left. Cancelling it cancels the children, and still waits for them.
    /// One task may join at a time.
    joiner join() noexcept { return joiner(*this); }

private:
    struct child final : fiber, detail::hook<child> {
        child(scope& owner, task<> root) noexcept : parent(&owner), work(std::move(root)) {
            bind(*owner.scheduler_, work.attach(*this), owner.duty_);
        }

        void ended() noexcept override { parent->retire(this); }

        scope* parent;
        task<> work;
    };

    void retire(child* ended) noexcept {
        try {
            ended->work.await_resume();
        } catch (const error& failure) {
            const bool asked_for = cancelled_ && !interrupted_ && failure.code() == errc::cancelled;
            if (!asked_for) record_failure();
        } catch (...) {
            record_failure();
        }
        delete ended;
        if (empty()) joining_.wake();
    }

    void record_failure() noexcept {
        if (!failure_) failure_ = std::current_exception();
        if (!cancelled_) cancel();
    }

    scheduler* scheduler_;
    duty duty_;
    detail::list<child, child> children_;
    waker joining_;
    std::exception_ptr failure_;
    bool cancelled_ = false;
    bool interrupted_ = false;  ///< Cancelled from outside, so unfinished work must be reported.
};

namespace detail {

/// Awaits `what` and keeps its value in `slot`.
template <class Work>
task<> store(Work& what, std::optional<value_or_unit<value_of<Work>>>& slot) {
    if constexpr (std::is_void_v<value_of<Work>>) {
        co_await what;
        slot.emplace();
    } else {
        slot.emplace(co_await what);
    }
}

/// The value in `slot`, which is missing only if the work that should fill it was cancelled.
template <class T>
T stored(std::optional<T>& slot) {
    if (!slot) throw cancellation("a task");
    return std::move(*slot);
}

template <class Body>
std::invoke_result_t<Body&, scope&> run_scope(Body body) {
    using value = value_of<std::invoke_result_t<Body&, scope&>>;
    fiber* const self = co_await this_fiber();
    std::optional<value_or_unit<value>> slot;
    std::optional<task<value>> work;
    scope children(*self);
    children.spawn(store(work.emplace(body(children)), slot));
    co_await children.join();
    if constexpr (!std::is_void_v<value>) co_return stored(slot);
}

}  // namespace detail

/// Runs `body(scope&)`, a coroutine, and then waits for all that it spawned, on every exit. A throw
/// from the body or a child cancels the rest and is thrown from here. `scope::cancel` cancels the
/// body too. Children may outlive the body, so give them none of its locals.
template <class Body>
auto with_scope(Body&& body) {
    // GCC 12 would destroy such captures twice (its bug 99576).
    static_assert(std::is_lvalue_reference_v<Body> || std::is_trivially_copyable_v<Body>,
                  "capture by reference, or name the lambda before passing it");
    return detail::run_scope<Body>(std::forward<Body>(body));
}

}  // namespace sideband
