#pragma once

#include <cstdint>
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

    /// Whether it has been given something since it last ran.
    [[nodiscard]] bool is_due() const noexcept { return linked(); }

    /// Takes a message. It writes at once if the sender is waiting for that or the batch is full;
    /// otherwise when the caller has suspended.
    void send(outgoing& message) {
        out_.submit(message, message.ends_when_written());
        if (!message.ended() || is_self_ || out_.has_batch()) transmit();
    }

    /// Takes a message whose sender carries on. The first since it last suspended is written at
    /// once, in case it then computes; further small ones wait to share a write.
    void post(outgoing& message) {
        const bool is_first =
            std::exchange(last_posted_in_, scheduler_->runs()) != scheduler_->runs();
        out_.submit(message, is_first);
        if (message.ended()) return;
        if (is_first || is_self_ || message.size() > outbox::copy_limit || out_.has_uncommitted() ||
            out_.has_batch()) {
            transmit();
        }
    }

protected:
    peer(name id, scheduler& on, bool is_self) noexcept
        : out_(id, on, *this), in_(id, out_), scheduler_(&on), is_self_(is_self) {}

    /// Moves what it can of the outbox without waiting, and sees to it that the rest follows.
    virtual void transmit() noexcept = 0;

    outbox out_;
    sender in_;

private:
    void run() noexcept final { transmit(); }

    scheduler* scheduler_;
    std::uint64_t last_posted_in_ = 0;
    bool is_self_;
};

}  // namespace sideband::oob
