#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>

#include "table_shelf.hpp"

namespace sideband::registry {

/// Stands for the server on another host, for the collectives: it reports that host's arrivals
/// together, and keeps that host's one copy of each result.
class deputy {
public:
    /// `all_reported(collective)` is called once no member here has yet to be reported.
    deputy(oob::rpc& over, name server, std::string shared_directory,
           std::function<void(const collective_id&)> all_reported);
    deputy(deputy&&) = delete;
    ~deputy() { rpc_->stop_serving(); }

    /// `ranks` are those of this host, in order.
    void begin_job(job_id job, std::vector<int> ranks) { jobs_[job].ranks = std::move(ranks); }
    void forget_job(job_id job);

private:
    struct gathering {
        report_arrivals unreported;
        std::size_t expected = 0;
        std::size_t arrived = 0;
        bool is_fence = false;
        std::optional<result<std::vector<shelved_table>>> outcome;
        condition ended;
    };

    struct job_record {
        std::vector<int> ranks;
        std::vector<shelved_table> layers;                   ///< Of the last fence.
        std::map<group, std::vector<shelved_table>> latest;  ///< As at the server.
    };

    task<std::vector<table_reference>> arrive(name rank, arrive_request request);
    std::shared_ptr<gathering> open(const collective_id& id);
    task<> report_soon(std::shared_ptr<gathering> open);
    void report(gathering& open);
    void conclude(conclusion reached);
    std::vector<shelved_table> shelve(conclusion& reached, const gathering& open);

    oob::rpc* rpc_;
    name server_;
    table_shelf shelf_;
    std::function<void(const collective_id&)> all_reported_;
    std::map<job_id, job_record> jobs_;
    std::map<collective_id, std::shared_ptr<gathering>> open_;
    scope timers_;
};

}  // namespace sideband::registry
