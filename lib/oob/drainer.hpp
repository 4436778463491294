#pragma once

#include <cstdint>

#include <sideband/core/participant.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/oob/endpoint.hpp>

namespace sideband::oob {

/// Messaging's part in a checkpoint. Once the drainer of every rank has quiesced, each message that
/// one rank has sent another is whole in its receiver's mailbox.
///
/// It sends each peer a marker behind its last message, and waits for the echo.
class drainer final : public participant {
public:
    explicit drainer(endpoint& over);

    /// Suspends flow control, so that peers can drain too.
    task<> quiesce() override;
    task<> resume(occasion outcome) override;

private:
    task<> echo_markers();
    task<> drain_to(name peer);
    [[nodiscard]] bool is_sending_to(name peer) const;

    station* station_;
    std::uint64_t last_marker_ = 0;
    inbox markers_;
    scope tasks_;
};

}  // namespace sideband::oob
