#pragma once

#include <utility>

#include <sideband/core/scheduler.hpp>
#include <sideband/oob/incoming.hpp>
#include <sideband/oob/outbox.hpp>

namespace sideband::oob {

/// Both directions of the protocol with one process, and whatever carries their bytes.
class peer : public runnable {
public:
    peer(peer&&) = delete;
    virtual ~peer() = default;

    [[nodiscard]] name id() const noexcept { return in_.id; }

    [[nodiscard]] const outbox& out() const noexcept { return out_; }

    /// Takes a message. It writes at once if the sender is waiting for that or the batch is full;
    /// otherwise when the caller has suspended.
    void send(outgoing& message) {
        out_.submit(message);
        if (!message.ended() || is_self_) transmit();
    }

    /// Takes a message whose sender carries on. The first of a turn is written at once, in case
    /// the sender then computes; further small ones wait to share a write.
    void post(outgoing& message) {
        out_.submit(message);
        const bool is_first = !std::exchange(posted_this_turn_, true);
        if (is_first || is_self_ || message.size() > outbox::copy_limit || out_.has_uncommitted()) {
            transmit();
        }
    }

protected:
    peer(name id, scheduler& on, bool is_self) noexcept
        : out_(id, on, *this), in_(id, out_), is_self_(is_self) {}

    /// Moves what it can of the outbox without waiting, and sees to it that the rest follows.
    virtual void transmit() noexcept = 0;

    outbox out_;
    sender in_;

private:
    void run() noexcept final {
        posted_this_turn_ = false;
        transmit();
    }

    bool is_self_;
    bool posted_this_turn_ = false;
};

}  // namespace sideband::oob
