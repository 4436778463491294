#pragma once

#include <functional>
#include <map>
#include <memory>

#include <sideband/oob/rpc.hpp>

#include "../registry/server.hpp"
#include "protocol.hpp"
#include "subject.hpp"

namespace sideband::cr {

class guardian;

/// Serves checkpoint and restart: at the head, or inside a job of one.
class coordinator {
public:
    /// Throws `not_found`.
    using finder = std::function<std::unique_ptr<subject>(job_id)>;

    coordinator(oob::rpc& over, registry::server& shared, finder find);
    coordinator(coordinator&&) = delete;
    ~coordinator();

    task<std::optional<snapshot_number>> enable(enable_request request);
    task<report> checkpoint(checkpoint_request request);

private:
    task<enrolment> enrol(name rank, enrol_request request);
    task<> keep(job_id job, std::shared_ptr<guardian> kept);

    oob::rpc* rpc_;
    registry::server* registry_;
    finder find_;
    std::map<job_id, std::shared_ptr<guardian>> guardians_;
    scope tasks_;
};

}  // namespace sideband::cr
