#pragma once

#include <functional>
#include <string>

#include <sideband/oob/rpc.hpp>

#include "store.hpp"

namespace sideband::registry {

/// Answers the requests of `segment` and `client` from `contents`. `is_running(job)` says whether
/// that job's segment may be used.
void serve_store(oob::rpc& over, store& contents, std::function<bool(job_id)> is_running);

}  // namespace sideband::registry
