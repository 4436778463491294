#pragma once

#include <cstddef>
#include <map>
#include <utility>

#include "tree_protocol.hpp"

namespace sideband::launch {

/// Gathers what a daemon and its children have for the head into few messages. It decides only
/// when things are sent, so a wrong count costs a little time and nothing else. It does no I/O.
class combiner {
public:
    /// `shares` of the job lie here: one for each child that leads to some, and one for this host.
    void expect(job_id job, int shares) { jobs_[job].shares = shares; }
    void forget(job_id job) { jobs_.erase(job); }

    void add(parcel more) {
        more.keep_body();
        held_bytes_ += more.body.size();
        held_.parcels.push_back(std::move(more));
    }

    void add(ascent more) {
        for (parcel& each : more.parcels) add(std::move(each));
        for (const milestone& each : more.reached) reach(each);
        if (more.is_urgent) urge();
    }

    /// One share has come that far.
    void reach(const milestone& point) {
        const auto job = jobs_.find(point.job);
        if (job == jobs_.end()) return urge();
        if (++job->second.counts[point] < job->second.shares) return;
        job->second.counts.erase(point);
        held_.reached.push_back(point);
    }

    /// Someone waits for what is held, all the way to the head.
    void urge() noexcept { held_.is_urgent = !held_.parcels.empty(); }

    [[nodiscard]] bool is_empty() const noexcept {
        return held_.parcels.empty() && held_.reached.empty();
    }

    [[nodiscard]] bool is_due() const noexcept {
        return held_.is_urgent || !held_.reached.empty() || held_bytes_ >= full_message;
    }

    ascent take() noexcept {
        held_bytes_ = 0;
        return std::exchange(held_, {});
    }

private:
    static constexpr std::size_t full_message = std::size_t{1} << 20U;

    struct progress {
        int shares = 0;
        std::map<milestone, int> counts;
    };

    ascent held_;
    std::size_t held_bytes_ = 0;
    std::map<job_id, progress> jobs_;
};

}  // namespace sideband::launch
