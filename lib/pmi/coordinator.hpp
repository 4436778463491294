#pragma once

#include <map>
#include <set>

#include "../launch/head.hpp"
#include "protocol.hpp"

namespace sideband::pmi {

/// The head's part in serving MPI programs. It knows a job only once a daemon has asked about it.
class coordinator {
public:
    explicit coordinator(launch::head& owner);
    coordinator(coordinator&&) = delete;
    ~coordinator();

private:
    using job_pointer = launch::head::job_pointer;

    struct job_record {
        std::set<int> finalized;
        bool is_bound = false;  ///< Some rank has relied on all the others.
        job_pointer parent;     ///< Null unless a rank of that spawned it.
        int spawner = 0;
    };

    struct open_meeting {
        std::set<int> daemons;
        std::map<int, std::string> arrivals;
    };

    /// Throws `not_found` if it has finished.
    job_pointer enlist(job_id id);
    task<> follow(job_pointer job);
    task<> report_to_spawner(job_pointer child, job_record record);
    void call_off_meetings(job_id finished);
    void adopt(adopt_job request);
    task<> check_exit(job_pointer job, int rank);
    task<job_layout> layout_of(job_id id);
    task<job_list> list_after(std::uint64_t known);
    void on_stage(report_stage report);
    void on_arrival(int daemon, join_meeting arrival);
    [[nodiscard]] std::set<int> daemons_of(const std::vector<name>& sets);
    [[nodiscard]] launch::cluster& cluster() const noexcept { return *head_->parts().daemons; }

    launch::head* head_;
    std::map<job_id, job_record> jobs_;
    std::uint64_t edition_ = 0;
    condition listed_;
    std::map<meeting, open_meeting> meetings_;
    scope tasks_;
};

}  // namespace sideband::pmi
