#pragma once

#include <cstdint>
#include <optional>

#include "handshake.hpp"
#include "identity.hpp"

namespace sideband::oob {

/// A connection whose other end has proved to be the peer that was wanted.
struct reached {
    handshake exchange;
    std::uint64_t incarnation;
    answer standing;  ///< What it would say to a new connection from us.
};

/// The Unix socket by which processes of its own host reach `of`, if they may share memory. It has
/// a name in the network namespace, which only those who know the secret can work out.
std::optional<io::address> side_door(const identity& self, const contact& of);

/// Tries each of the peer's addresses once, staggered, and gives the first to answer its hello
/// within `patience`. Otherwise its error lists what became of each, and has the code
/// `wrong_secret` or `version_mismatch` if either was met, `timed_out` if any was silent, or else
/// `unreachable`.
task<reached> reach(const identity& self, contact peer, duration patience);

}  // namespace sideband::oob
