#pragma once

#include <vector>

#include <sideband/core/settings.hpp>
#include <sideband/io/socket.hpp>

namespace sideband::oob {

io::socket_options socket_options_from(const settings& chosen) noexcept;

/// Listens on each of `addresses`. `0.0.0.0` stands for every IPv4 address of the interfaces that
/// the settings allow, and `[::]` for those of both families, with loopback last.
std::vector<io::listener> listen_on(io::backend& backend, const std::vector<io::address>& addresses,
                                    const settings& chosen);

}  // namespace sideband::oob
