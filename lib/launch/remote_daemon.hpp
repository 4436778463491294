#pragma once

#include <sideband/core/task.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/oob/rpc.hpp>

#include "bootstrap.hpp"

namespace sideband::launch {

/// Is the daemon of a host other than the head's, until it is dismissed. Throws if it is cut off.
/// Cancelled, it kills its ranks and leaves those below it to be adopted.
/// `serve_more` adds the commands of later layers.
task<> serve_as_daemon(io::loop& loop, bootstrap orders, void (*serve_more)(oob::rpc&) = nullptr);

}  // namespace sideband::launch
