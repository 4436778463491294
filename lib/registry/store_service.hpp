#pragma once

#include <functional>
#include <set>

#include <sideband/core/condition.hpp>
#include <sideband/oob/rpc.hpp>

#include "store.hpp"

namespace sideband::registry {

/// The watches of outside tools that have yet to take some of their events, or their end.
struct tool_watches {
    std::set<const store::observer*> behind;
    condition caught_up;  ///< Notified when none is left behind.
};

/// Answers the requests of `segment` and `client` from `contents`. `is_running(job)` says whether
/// that job's segment may be used.
void serve_store(oob::rpc& over, store& contents, tool_watches& tools,
                 std::function<bool(job_id)> is_running);

}  // namespace sideband::registry
