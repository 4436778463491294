#pragma once

#include <memory>
#include <vector>

#include "adoption.hpp"

namespace sideband::launch {

inline constexpr name lobby_name{runtime_job, 0};

/// How to get into rank 0's lobby.
struct lobby_pass {
    secret key;
    std::vector<io::address> addresses;
};

/// What the setting `rendezvous` names: a file, or a host and port.
class meeting_place {
public:
    /// Throws `invalid_argument`, saying what to set.
    static std::unique_ptr<meeting_place> from_settings(io::loop& loop, const foreign_rank& self);

    meeting_place(meeting_place&&) = delete;
    virtual ~meeting_place() = default;

    /// For rank 0: the key, and where to listen.
    virtual lobby_pass prepare() = 0;

    /// Makes the lobby known, until this is destroyed.
    virtual void publish(const contact& /*lobby*/) {}

    /// For the others. It may throw, or lead nowhere, until rank 0 has published.
    virtual lobby_pass look_up() = 0;

    /// Whether a pass may be an earlier run's, so that a wrong secret is only a reason to wait.
    [[nodiscard]] virtual bool can_be_stale() const noexcept = 0;

protected:
    meeting_place() = default;
};

}  // namespace sideband::launch
