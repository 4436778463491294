#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <sideband/core/condition.hpp>

#include "../iof/router.hpp"
#include "../registry/server.hpp"
#include "job_ledger.hpp"

namespace sideband::launch {

/// One job at the head: applies the failure policy to its ledger, and answers those who wait on it.
class supervised_job {
public:
    supervised_job(oob::rpc& over, iof::router& output, registry::server& shared, job_id id,
                   job_spec spec, std::string host, std::optional<name> parent);

    /// From its creation until its result is known and its output written.
    task<> supervise();

    task<> start();
    task<> terminate(int rank);
    task<> signal(int rank, int number);
    task<job_result> wait();
    task<std::vector<rank_event>> events_after(std::uint64_t known);
    task<std::vector<departure>> departures_after(std::uint64_t known);
    task<contact> locate(int rank);
    task<std::vector<rank_status>> status();
    [[nodiscard]] job_summary summary() const;

    void on_join(int rank, contact own);
    void on_event(const rank_event& event);
    void on_disconnect(int rank, bool said_goodbye);
    void on_plea(int rank, int lost) { ledger_.record_plea(rank, lost); }
    void on_cleared();

    /// Ends it as a failure with no culprit, unless its result is already settled.
    void abort(std::string message);

    [[nodiscard]] job_facts facts() const noexcept { return {id_, ledger_.size()}; }
    [[nodiscard]] std::optional<name> parent() const noexcept { return parent_; }
    [[nodiscard]] bool was_started() const noexcept { return started_at_.has_value(); }
    [[nodiscard]] bool is_finished() const noexcept { return is_finished_; }

    /// Whether it is being, or was, brought down as a whole.
    [[nodiscard]] bool was_ended() const noexcept { return is_ending_; }
    condition& changed() noexcept { return changed_; }

private:
    task<> reach_verdict();
    task<bool> await_change(time_point deadline);
    task<> survey(rank_status& row);
    void end_all(int signal);
    void check_rank(int rank) const;
    void announce(int rank);
    [[nodiscard]] time_point now() const noexcept { return rpc_->carrier().loop().now(); }

    oob::rpc* rpc_;
    iof::router* output_;
    registry::server* registry_;
    job_id id_;
    job_spec spec_;
    std::optional<name> parent_;
    job_ledger ledger_;
    std::optional<time_point> started_at_;
    std::optional<job_result> verdict_;
    int last_broadcast_ = 0;          ///< The last signal sent to all ranks.
    std::unordered_set<int> linked_;  ///< Ranks that have joined, and whose links have not ended.
    bool is_ending_ = false;
    bool is_cleared_ = false;
    bool is_finished_ = false;
    condition changed_;
    condition departed_;
    std::unordered_map<int, condition> sought_;  ///< Ranks whose address is being waited for.
};

}  // namespace sideband::launch
