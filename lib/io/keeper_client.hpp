#pragma once

#include <memory>

#include <sideband/io/loop.hpp>

#include "keeper_protocol.hpp"

namespace sideband::io {

/// Forks the keeper, and gives this process's side of it.
std::unique_ptr<keeper> make_keeper_client(loop& on, const keeper_setup& setup);

}  // namespace sideband::io
