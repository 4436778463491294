#pragma once

#include <memory>

#include <sideband/iof/client.hpp>

#include "../launch/head.hpp"
#include "subject.hpp"

namespace sideband::cr {

/// One of the head's jobs. `streams` is the head's own. Throws `not_found`.
std::unique_ptr<subject> make_launched_job(launch::head& owner, job_id id, iof::client& streams);

/// What a daemon does for checkpoints.
void serve_host_checks(oob::rpc& over);

}  // namespace sideband::cr
