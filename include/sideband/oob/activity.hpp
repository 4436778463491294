#pragma once

#include <cstdint>
#include <vector>

#include <sideband/oob/endpoint.hpp>

namespace sideband::oob {

/// Operations or messages that share a peer and a tag.
struct traffic {
    name peer;
    tag_filter tag;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
};

/// What an endpoint is in the middle of, for finding out who waits for whom.
struct activity {
    std::vector<traffic> receives;    ///< Waiting for a message.
    std::vector<traffic> sends;       ///< Suspended or posted.
    std::vector<traffic> unreceived;  ///< Here, or offered, and not asked for.
};

/// Each list names at most this many pairs; the rest are summed under the wildcards.
inline constexpr std::size_t max_traffic_rows = 100;

/// \private
activity survey(endpoint& of);

}  // namespace sideband::oob
