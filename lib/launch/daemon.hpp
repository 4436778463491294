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

    /// Serves an order by a member, and reports its end.
    template <class Order>
    void obey(task<> (daemon::*act)(Order));
    task<> carry_out(std::uint64_t ticket, job_id audience, task<> work);

    task<> prepare(prepare_ranks request);
    welcome admit(name rank, join_job request);
    void see_off(name gone);
    task<> drain(drain_output request);
    void forget(job_id id);
    task<> run(job_id id, job_pointer job);
    void start(const start_ranks& request);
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
    std::map<job_id, assign_ranks> assigned_;
    std::map<job_id, job_pointer> jobs_;
    scope following_;
    scope tasks_;
};

}  // namespace sideband::launch
