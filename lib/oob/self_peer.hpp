#pragma once

#include <algorithm>
#include <array>

#include <sideband/oob/decoder.hpp>
#include <sideband/oob/peer.hpp>

#include "scratch_space.hpp"

namespace sideband::oob {

/// Carries messages to the endpoint itself, by copying from its outbox to its decoder, so that
/// order, budget and cancellation are the same as for any other peer.
class self_peer final : public peer, decoder::listener {
public:
    self_peer(name id, scheduler& on, mailbox& box, scratch_space& scratch)
        : peer(id, on, true), scratch_(&scratch), decoder_(box, in_, *this) {
        out_.on_credit(box.open_account(in_));
        out_.open();
    }

    ~self_peer() override { decoder_.box().close_account(in_, endpoint_closed()); }

private:
    void transmit() noexcept override {
        while (out_.stream().has_output()) {
            std::array<bytes_view, 3> pending;
            std::array<writable_bytes, 2> targets;
            const bytes_view from = out_.stream().pending(pending).front();
            const writable_bytes scratch = scratch_->bytes();
            const writable_bytes to = decoder_.targets(scratch, targets).front();
            const std::size_t size = std::min(from.size(), to.size());
            detail::copy_bytes(to.data(), from.first(size));
            out_.advance(size);
            decoder_.commit(scratch, size, unclaimed::queue);
        }
    }

    void on_greeting(bytes_view /*never_sent*/) override {}
    void on_last_frame(frame_kind /*never_sent*/) override {}

    scratch_space* scratch_;
    decoder decoder_;
};

}  // namespace sideband::oob
