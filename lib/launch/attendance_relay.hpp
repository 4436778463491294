#pragma once

#include <map>
#include <optional>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>

#include "protocol.hpp"

namespace sideband::launch {

/// Tells the ranks of a host other than the head's where their peers are and which have gone. It
/// asks the head for each fact once, and only when some rank wants it.
class attendance_relay {
public:
    explicit attendance_relay(oob::rpc& over);
    attendance_relay(attendance_relay&&) = delete;
    ~attendance_relay() { rpc_->stop_serving(); }

    void begin_job(job_id job) { jobs_.try_emplace(job, rpc_->carrier().loop()); }
    void forget_job(job_id job) { jobs_.erase(job); }

private:
    struct whereabouts {
        std::optional<result<contact>> answer;
        condition answered;
    };

    struct job_record {
        explicit job_record(scheduler& on) : inquiries(on) {}

        bool is_followed = false;
        std::vector<departure> departures;
        condition grown;
        std::map<int, whereabouts> ranks;
        scope inquiries;
    };

    task<std::vector<departure>> departures_after(fetch_departures request);
    task<contact> locate(name who);
    task<> inquire(name who, whereabouts& wanted);

    oob::rpc* rpc_;
    std::map<job_id, job_record> jobs_;
};

}  // namespace sideband::launch
