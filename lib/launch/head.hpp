#pragma once

#include <map>
#include <memory>

#include <sideband/core/scope.hpp>

#include "supervised_job.hpp"

namespace sideband::launch {

/// Owns the jobs, and serves the requests about them.
class head {
public:
    head(oob::rpc& over, iof::router& output, registry::server& shared);
    head(head&&) = delete;
    ~head();

private:
    using job_pointer = std::shared_ptr<supervised_job>;

    /// What a lease holds.
    struct claim {
        claim(head& at, job_id of) noexcept;
        claim(claim&&) = delete;
        ~claim();

        head* owner;
        job_id job;
    };

    struct entry {
        job_pointer job;
        int claims = 0;
    };

    /// Serves a request by `act(job, request)`, keeping the job alive while the answer is awaited.
    template <class Request, class Act>
    void serve_job(Act act);

    void serve_launchers();
    void serve_ranks_and_daemons();
    task<job_facts> create(name client, create_job request);
    task<> run(job_pointer job);
    task<> shut_down(job_id only);
    void abort_children(job_id parent);
    void tidy(job_id id);
    void forget(job_id id);
    [[nodiscard]] job_pointer find(job_id id) const;

    oob::rpc* rpc_;
    iof::router* output_;
    registry::server* registry_;
    job_id last_job_ = 0;
    std::map<job_id, entry> jobs_;
    scope tasks_;
};

}  // namespace sideband::launch
