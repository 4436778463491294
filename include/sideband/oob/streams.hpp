#pragma once

#include <memory>

#include <sideband/core/task.hpp>
#include <sideband/oob/operations.hpp>

namespace sideband {

/// A receive that stays posted. It takes the queued messages that fit, and each later one for which
/// it is the oldest receive. When it is dropped, those not yet given out go back in the queue.
class inbox {
public:
    /// \private
    inbox(oob::station& at, oob::channel on, oob::pattern accepted)
        : at_(&at), stream_(std::make_unique<oob::subscription>(on, accepted)) {
        at.mailbox().subscribe(*stream_);
    }

    /// The next message. It fails and cancels as `endpoint::recv` does.
    oob::receive_operation<message> next() noexcept {
        return {*at_, stream_->on, stream_->key, stream_.get()};
    }

private:
    oob::station* at_;
    std::unique_ptr<oob::subscription> stream_;
};

/// The peers that leave or die, from the first that is still remembered, each once its last message
/// can be received.
class departure_stream {
public:
    /// \private
    explicit departure_stream(oob::station& at);

    /// Fails with `peer_lost` once it has given every peer that there was. Cancelling loses
    /// nothing.
    task<name> next();

private:
    oob::station* at_;
    std::unique_ptr<oob::roster::backlog> unread_;
};

}  // namespace sideband
