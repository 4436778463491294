#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sideband/launch/job_state.hpp>

#include "protocol.hpp"

namespace sideband::launch {

/// What the head knows of one job's ranks, and who is to blame for its failure. It does no I/O.
///
/// A rank often fails only because it lost a peer, and may exit before that peer does. So a failure
/// has a *suspect*: the peer that it pleaded, or else one that left earlier, pleaded nothing
/// itself and has yet to exit.
/// Blame waits for the suspect's own end.
class job_ledger {
public:
    struct rank_record {
        int process_id = 0;
        std::optional<sideband::contact> contact;
        std::optional<int> departure;  ///< Its place among the departures.
        std::optional<int> suspect;
        std::optional<rank_event> end;
        bool is_output_complete = false;
        bool pleaded = false;
        bool excused = false;  ///< It was ended on purpose.
    };

    /// `host_of` gives each rank's index in `hosts`.
    job_ledger(std::vector<std::string> hosts, std::vector<int> host_of)
        : hosts_(std::move(hosts)), host_of_(std::move(host_of)), ranks_(host_of_.size()) {}

    /// For a job on one host.
    job_ledger(int size, std::string host)
        : job_ledger({std::move(host)}, std::vector<int>(static_cast<std::size_t>(size))) {}

    void record(const rank_event& event);
    void record_departure(int rank, std::string how);
    void record_plea(int rank, int lost);

    [[nodiscard]] int size() const noexcept { return static_cast<int>(ranks_.size()); }
    [[nodiscard]] rank_record& at(int rank) { return ranks_.at(static_cast<std::size_t>(rank)); }
    [[nodiscard]] const rank_record& at(int rank) const {
        return ranks_.at(static_cast<std::size_t>(rank));
    }
    [[nodiscard]] const std::vector<rank_event>& events() const noexcept { return events_; }
    [[nodiscard]] const std::vector<departure>& departures() const noexcept { return departures_; }

    [[nodiscard]] int running() const noexcept { return started_ + unstartable_ - ended_; }
    [[nodiscard]] bool has_launched() const noexcept { return started_ + unstartable_ == size(); }
    [[nodiscard]] bool has_ended() const noexcept { return ended_ == size(); }
    [[nodiscard]] bool is_complete() const noexcept { return has_ended() && silent_ == size(); }
    [[nodiscard]] bool has_failure() const noexcept { return !failures_.empty(); }

    /// Whether some failed rank has said that a loss was the cause, and not just been suspected of
    /// it.
    [[nodiscard]] bool has_plea() const noexcept;

    /// The rank to blame. While `patient`, nothing if that depends on one that has yet to end.
    [[nodiscard]] std::optional<int> culprit(bool patient) const;

    [[nodiscard]] job_result blame(int rank) const;
    [[nodiscard]] std::optional<error> start_failure() const;

    /// Without its activity.
    [[nodiscard]] rank_status status_of(int rank) const;

private:
    [[nodiscard]] std::optional<int> earlier_leaver(int rank) const;
    [[nodiscard]] bool has_failed(int rank) const;
    [[nodiscard]] const std::string& host_of(int rank) const;

    std::vector<std::string> hosts_;
    std::vector<int> host_of_;
    std::vector<rank_record> ranks_;
    std::vector<rank_event> events_;
    std::vector<departure> departures_;
    std::vector<int> failures_;
    int started_ = 0;
    int unstartable_ = 0;
    int ended_ = 0;
    int silent_ = 0;
};

}  // namespace sideband::launch
