#pragma once

#include <memory>

#include <sideband/launch/session.hpp>
#include <sideband/oob/rpc.hpp>

#include "../launch/job_service.hpp"

namespace sideband::pmi {

/// Offers PMI-1 and PMIx to every job of a daemon. `over` must stop serving before this goes.
std::unique_ptr<launch::host_service> make_service(oob::rpc& over, const launch::session& own);

}  // namespace sideband::pmi
