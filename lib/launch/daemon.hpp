#pragma once

#include <map>
#include <memory>
#include <optional>

#include "local_job.hpp"

namespace sideband::launch {

/// Runs one host's ranks for the head, and outlives their jobs.
class daemon {
public:
    explicit daemon(daemon_parts parts);
    daemon(daemon&&) = delete;
    ~daemon();

private:
    using job_pointer = std::shared_ptr<local_job>;

    task<std::string> prepare(prepare_ranks request);
    task<> run(job_id id, job_pointer job);
    void start(job_id id);
    task<> signal(signal_ranks request);
    task<> end(end_ranks request);
    void stop(job_id only);
    void start_keeper();
    task<> follow(std::shared_ptr<io::keeper> keeper);
    [[nodiscard]] job_pointer find(job_id id) const;
    [[nodiscard]] io::loop& loop() const noexcept { return parts_.rpc->carrier().loop(); }

    daemon_parts parts_;
    std::shared_ptr<io::keeper> keeper_;  ///< Null while the daemon is stopped.
    std::optional<job_id> used_by_;       ///< `any_job` if by several.
    std::map<job_id, job_pointer> jobs_;
    scope following_;
    scope tasks_;
};

}  // namespace sideband::launch
