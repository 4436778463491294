#pragma once

#include <string>

#include <sideband/core/task.hpp>
#include <sideband/io/loop.hpp>

namespace sideband::cr {

/// The program that SIDEBAND_CRIU names, or else "criu".
std::string chosen_criu(io::loop& loop);

/// Fails with `not_supported`, saying why, unless that program works on this host.
task<> check_criu(io::loop& loop, std::string criu);

}  // namespace sideband::cr
