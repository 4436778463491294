#pragma once

#include <algorithm>
#include <map>
#include <memory>

#include <sideband/core/scope.hpp>

#include "supervised_job.hpp"

namespace sideband::launch {

/// Owns the jobs, and serves the requests about them.
class head {
public:
    explicit head(head_parts parts);
    head(head&&) = delete;
    ~head();

    using job_pointer = std::shared_ptr<supervised_job>;

    /// Throws `not_found`.
    [[nodiscard]] job_pointer find(job_id id) const;

    /// A job that a rank of `parent` created, and that has not finished.
    [[nodiscard]] std::optional<job_id> living_child_of(job_id parent) const;

    /// The id that was given out last. A restart goes on from its snapshot's.
    [[nodiscard]] job_id last_job() const noexcept { return last_job_; }
    void skip_jobs_to(job_id last) noexcept { last_job_ = std::max(last_job_, last); }

    [[nodiscard]] const head_parts& parts() const noexcept { return parts_; }

private:
    /// What a lease holds.
    struct claim {
        claim(head& at, job_id of, bool as_handle = true) noexcept;
        claim(claim&&) = delete;
        ~claim();

        head* owner;
        job_id job;
        bool is_handle;
    };

    struct entry {
        job_pointer job;
        int claims = 0;
        int handles = 0;  ///< Those of them by which it could be started.
    };

    /// Serves a request by `act(job, request)`, keeping the job alive while the answer is awaited.
    template <class Request, class Act>
    void serve_job(Act act);

    /// The same, for an answer that tells the client of the job's failure if there has been one.
    template <class Request, class Act>
    void serve_news(Act act);

    /// Serves a daemon's report by `act(daemon, report)`, unless that daemon has been given up.
    template <class Report, class Act>
    void serve_report(Act act);

    void serve_launchers();
    void serve_ranks();
    void serve_daemons();
    task<job_facts> create(name client, create_job request);
    task<> run(job_pointer job);
    task<> shut_down(job_id only);
    void abort_children(job_id parent);
    [[nodiscard]] std::optional<job_result> overlooked_failure() const;
    void tidy(job_id id);
    void forget(job_id id);

    head_parts parts_;
    job_id last_job_ = 0;
    std::map<job_id, entry> jobs_;
    std::optional<job_result> overlooked_;  ///< The first among the jobs that are forgotten.
    scope tasks_;
};

}  // namespace sideband::launch
