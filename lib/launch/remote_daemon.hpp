#pragma once

#include <sideband/core/task.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/launch/session.hpp>
#include <sideband/oob/rpc.hpp>

#include "bootstrap.hpp"
#include "job_service.hpp"

namespace sideband::launch {

/// Adds what later layers do in a daemon.
using daemon_extension = std::unique_ptr<host_service> (*)(oob::rpc& over, const session& own);

/// Is the daemon of a host other than the head's, until it is dismissed. Throws if it is cut off.
/// Cancelled, it kills its ranks and leaves those below it to be adopted.
task<> serve_as_daemon(io::loop& loop, bootstrap orders, daemon_extension extend = nullptr);

}  // namespace sideband::launch
