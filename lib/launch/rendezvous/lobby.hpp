#pragma once

#include <sideband/oob/rpc.hpp>

#include "meeting_place.hpp"

// The lobby is an endpoint that rank 0 keeps only until all have come, so that a file or port is
// free for the next run as soon as this one begins.

namespace sideband::launch {

/// Fails with `closed` if the lobby is not, or no longer, the one for this launch.
struct enter_lobby {
    static constexpr std::string_view command = "lobby.enter";
    using reply = void;

    int rank = 0;
    int size = 0;
    std::string launch_id;
    host_mark host = 0;
};

struct await_invitation {
    static constexpr std::string_view command = "lobby.await";

    struct reply {
        invitation given;
        int neighbours = 0;
    };

    host_mark host = 0;
};

/// Rank 0's side of `seek_admission`.
task<admission> keep_lobby(io::loop& loop, const foreign_rank& self);

}  // namespace sideband::launch
