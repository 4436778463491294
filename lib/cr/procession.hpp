#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <sideband/oob/rpc.hpp>

#include "protocol.hpp"
#include "subject.hpp"

namespace sideband::cr {

/// Takes the ranks of a job through the phases of one checkpoint or restart, and times them.
class procession {
public:
    /// Does one rank's share of a phase.
    using step = std::function<task<>(name)>;

    /// Every rank that has not finished takes part.
    procession(oob::rpc& over, subject& job, int timed_rank = any_rank);

    /// The entry phase: ends once each rank has parked or finished. Fails, naming the ranks, if
    /// that takes longer than `limit` or one dies. Each must have enrolled.
    task<> park_all(duration limit);

    /// Ends when each rank has done its step. The first failure, which it throws with the rank's
    /// number, cancels the other steps.
    task<> lead(phase through, step act, duration limit = duration::max());

    /// The resume phase, which every rank goes through to its end whatever the others do.
    task<> resume(std::function<resume_order(int)> order_for, duration limit = duration::max());

    /// Counts the time until now towards the last phase.
    void end_phase();

    /// Sends each rank a notice.
    template <class Order>
    void tell(const Order& order) {
        for (const int rank : ranks_) rpc_->notify({job_->id(), rank}, order);
    }

    [[nodiscard]] const std::vector<int>& ranks() const noexcept { return ranks_; }
    [[nodiscard]] const std::vector<int>& finished() const noexcept { return finished_; }
    [[nodiscard]] const cr::progress& progress() const noexcept { return progress_; }
    [[nodiscard]] const timing& times() const noexcept { return times_; }
    [[nodiscard]] const std::optional<timing>& rank_times() const noexcept { return rank_times_; }

private:
    class muster;

    void count_ranks();
    void begin(phase next);
    void note_done(int rank);
    task<> follow(int rank, const step& act, duration limit);
    [[nodiscard]] io::loop& loop() const noexcept { return rpc_->carrier().loop(); }

    oob::rpc* rpc_;
    subject* job_;
    int timed_rank_;
    std::vector<int> ranks_;
    std::vector<int> finished_;
    cr::progress progress_;
    time_point phase_began_;
    timing times_{};
    std::optional<timing> rank_times_;
};

}  // namespace sideband::cr
