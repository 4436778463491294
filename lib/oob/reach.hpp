#pragma once

#include <cstdint>

#include "handshake.hpp"
#include "identity.hpp"

namespace sideband::oob {

/// A connection whose other end has proved to be the peer that was wanted.
struct reached {
    handshake exchange;
    std::uint64_t incarnation;
    answer standing;  ///< What it would say to a new connection from us.
};

/// Tries each of the peer's addresses once, staggered, and gives the first to answer its hello
/// within `patience`. Otherwise its error lists what became of each, and has the code
/// `wrong_secret` or `version_mismatch` if either was met, `timed_out` if any was silent, or else
/// `unreachable`.
task<reached> reach(const identity& self, contact peer, duration patience);

}  // namespace sideband::oob
