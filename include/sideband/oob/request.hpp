#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <sideband/core/operation.hpp>
#include <sideband/oob/incoming.hpp>
#include <sideband/oob/outbox.hpp>
#include <sideband/oob/recycler.hpp>

namespace sideband {
namespace oob {

/// The handle of a send or receive that is already under way. It can be moved at any time, and
/// awaited by one task at a time. Dropping it cancels the work, and lets go of its memory at once.
template <class State, class T>
class [[nodiscard]] request {
public:
    using value_type = T;

    /// Cancelling the wait, as a timeout does, cancels the request.
    /// \private
    class [[nodiscard]] waiter final : public awaitable<waiter, T> {
    public:
        explicit waiter(request& awaited) noexcept : state_(awaited.state()) {}
        explicit waiter(request&& awaited) noexcept
            : state_(awaited.state()), owned_(std::move(awaited.state_)) {}

        bool begin(fiber& owner) noexcept {
            if (owner.cancelled()) cancel();
            return state_->wake_on_end(owner);
        }

        void cancel() noexcept override { state_->withdraw(); }

        result<T> outcome() {
            if (const error* failure = state_->failure()) return *failure;
            if constexpr (std::is_void_v<T>) {
                return {};
            } else {
                return state_->take_envelope();
            }
        }

    private:
        State* state_;
        typename pool<State>::pointer owned_;
    };

    /// An empty handle, to assign to.
    request() = default;

    /// \private
    explicit request(typename pool<State>::pointer started) noexcept : state_(std::move(started)) {}

    /// Whether awaiting it would end at once.
    [[nodiscard]] bool done() const noexcept { return state()->ended(); }

    /// True if it has been withdrawn. Otherwise it has ended or will end as if this had not been
    /// called, and awaiting it says how.
    bool cancel() noexcept {
        if (!state_) return false;
        state_->withdraw();
        return state_->failure() != nullptr && state_->failure()->code() == errc::cancelled;
    }

    /// Ends as the send or receive does. Cancelling the wait, as a timeout does, cancels the
    /// request.
    waiter operator co_await() & noexcept { return waiter(*this); }
    waiter operator co_await() && noexcept { return waiter(std::move(*this)); }

private:
    [[nodiscard]] State* state() const noexcept {
        detail::invariant(state_ != nullptr, "a request is not used while empty");
        return state_.get();
    }

    typename pool<State>::pointer state_;
};

}  // namespace oob

/// What `endpoint::post_send` gives.
using send_request = oob::request<oob::outgoing, void>;

/// What `endpoint::post_recv` gives.
using recv_request = oob::request<oob::posted_receive, envelope>;

}  // namespace sideband
