#pragma once

#include <csignal>
#include <optional>
#include <set>
#include <vector>

#include <sideband/core/condition.hpp>

#include "../iof/router.hpp"
#include "attendance.hpp"
#include "cluster.hpp"

namespace sideband::launch {

/// What the head lends to each of its jobs.
struct head_parts {
    oob::rpc* rpc;
    iof::router* output;
    registry::server* registry;
    cluster* daemons;
};

/// One job at the head: applies the failure policy to its ledger, and answers those who wait on it.
class supervised_job {
public:
    /// Its daemons have prepared it.
    supervised_job(head_parts parts, job_id id, job_spec spec, std::optional<name> parent);

    /// From its creation until its result is known and its output written.
    task<> supervise();

    /// Before it starts: see `placement::image`.
    void set_image(std::string image) noexcept { image_ = std::move(image); }

    task<> start();
    task<> terminate(int rank);
    task<> signal(int rank, int number);
    task<job_result> wait();
    task<std::vector<rank_event>> events_after(std::uint64_t known);
    task<std::vector<rank_status>> status();
    [[nodiscard]] job_summary summary() const;

    void on_event(const rank_event& event);
    void on_disconnect(int rank, bool said_goodbye);
    void on_plea(int rank, int lost) { ledger_.record_plea(rank, lost); }
    void set_process_id(int rank, int id) { ledger_.at(rank).process_id = id; }
    void on_cleared(int daemon);
    void on_host_lost(int daemon, const std::string& why);

    /// The daemon is told of each departure from now on, and of those so far.
    void add_follower(int daemon);

    /// Ends it with that result, unless its result is already settled.
    void abort(std::string message, int status = 128 + SIGTERM,
               std::optional<int> blamed = std::nullopt);

    /// A rank has been given its result or its events so far, and so answers for any failure.
    void note_told() noexcept { is_answered_for_ = is_answered_for_ || has_failed(); }

    /// As `launcher::overlooked_failure` describes it.
    [[nodiscard]] std::optional<job_result> overlooked_failure() const;

    /// While it has dependants, such as jobs that it spawned through MPI, its result stays open.
    void count_dependants(int more) noexcept;
    [[nodiscard]] bool is_over() const noexcept { return ledger_.has_ended() && dependants_ == 0; }

    [[nodiscard]] job_facts facts() const noexcept { return {id_, ledger_.size()}; }
    [[nodiscard]] const job_spec& spec() const noexcept { return spec_; }
    [[nodiscard]] const job_ledger& ledger() const noexcept { return ledger_; }
    [[nodiscard]] bool is_child_of(job_id other) const noexcept {
        return parent_ && parent_->job == other;
    }
    [[nodiscard]] bool was_started() const noexcept { return started_at_.has_value(); }
    [[nodiscard]] bool is_finished() const noexcept { return is_finished_; }

    /// Whether it is being, or was, brought down as a whole.
    [[nodiscard]] bool was_ended() const noexcept { return is_ending_; }
    attendance& ranks() noexcept { return attendance_; }
    condition& changed() noexcept { return changed_; }

private:
    task<> reach_verdict();
    task<bool> await_change(time_point deadline);
    task<> survey(rank_status& row);
    void end_all(int signal);
    task<> tell_followers();
    [[nodiscard]] bool has_failed() const noexcept { return verdict_ || ledger_.has_failure(); }
    [[nodiscard]] bool is_cleared() const noexcept { return uncleared_.empty(); }
    [[nodiscard]] time_point now() const noexcept { return parts_.rpc->carrier().loop().now(); }

    head_parts parts_;
    job_id id_;
    job_spec spec_;
    std::string image_;
    std::optional<name> parent_;
    job_ledger ledger_;
    attendance attendance_;
    std::set<int> uncleared_;  ///< Daemons that still have something of it.
    std::set<int> followers_;
    std::size_t departures_told_ = 0;
    std::optional<time_point> started_at_;
    std::optional<job_result> verdict_;
    std::optional<std::string> lost_output_;
    int last_broadcast_ = 0;  ///< The last signal sent to all ranks, apart from SIGCONT.
    int dependants_ = 0;
    bool is_ending_ = false;
    bool is_finished_ = false;
    bool is_answered_for_ = false;  ///< Its failure was asked for, or is known to a rank.
    condition changed_;
    scope tasks_;
};

}  // namespace sideband::launch
