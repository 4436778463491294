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

/// Says whether a job is running, and so whether its segment may be used.
using job_test = std::function<bool(job_id)>;

/// Throws unless clients may change `segment`.
void check_writable(const std::string& segment, const job_test& is_running);

/// Answers the requests of `segment` and `client` from `contents`.
void serve_store(oob::rpc& over, store& contents, tool_watches& tools, const job_test& is_running);

}  // namespace sideband::registry
