#pragma once

#include <vector>

#include <sideband/core/settings.hpp>
#include <sideband/io/backend.hpp>

namespace sideband::oob {

/// What a wildcard address stands for under `interface_include` and `interface_exclude`, with
/// loopback last. Throws `invalid_argument` for a bad subnet in either.
std::vector<io::interface> allowed_interfaces(io::backend& backend, const settings& chosen);

}  // namespace sideband::oob
