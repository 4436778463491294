#pragma once

#include <memory>
#include <string>
#include <vector>

#include <sideband/io/descriptor.hpp>

#include "protocol.hpp"

/// How a later layer serves the ranks that a daemon starts.
namespace sideband::launch {

/// One job, as one of its daemons sees it.
struct job_share {
    job_id job = 0;
    const job_order* order = nullptr;  ///< It outlives the `job_service`.
    int job_size = 0;
    int local_size = 0;
    bool shares_machine = false;  ///< See `start_ranks`.
};

/// It lasts until nothing of the job is left on this host.
class job_service {
public:
    job_service(job_service&&) = delete;
    virtual ~job_service() = default;

    /// Adds the variables of a rank that is about to start, and gives its `child_spec::channel`.
    /// `place` counts the job's ranks on this host.
    virtual io::descriptor attach(int rank, int place, std::vector<std::string>& environment) = 0;

protected:
    job_service() = default;
};

/// It outlives its daemon.
class host_service {
public:
    host_service(host_service&&) = delete;
    virtual ~host_service() = default;

    /// Before the first rank starts. `environment` is what all of the job's will inherit.
    virtual std::unique_ptr<job_service> open(const job_share& share,
                                              std::vector<std::string>& environment) = 0;

    /// The same for a job that is not to be served.
    virtual void withhold(std::vector<std::string>& environment) = 0;

protected:
    host_service() = default;
};

}  // namespace sideband::launch
