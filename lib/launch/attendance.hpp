#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <sideband/core/condition.hpp>

#include "../registry/server.hpp"
#include "job_ledger.hpp"

namespace sideband::launch {

/// Which ranks of a job have joined and which have gone: it keeps the ledger and the registry told,
/// and answers those who wait for an address or a departure.
class attendance {
public:
    attendance(job_id id, job_ledger& ledger, registry::server& shared) noexcept
        : id_(id), ledger_(&ledger), registry_(&shared) {}

    void on_join(contact own);

    /// The ledger has recorded the end of its process.
    void on_end(const rank_event& end);

    /// Nothing more will come from the rank. `how` it died is for its peers' errors.
    void on_disconnect(int rank, bool said_goodbye, const std::string& how = "has died");

    task<contact> locate(int rank);
    task<std::vector<departure>> departures_after(std::uint64_t known);

    /// Whether some rank has joined whose link has not ended.
    [[nodiscard]] bool has_links() const noexcept { return !linked_.empty(); }

    [[nodiscard]] bool is_linked(int rank) const { return linked_.contains(rank); }

private:
    void announce(int rank);

    job_id id_;
    job_ledger* ledger_;
    registry::server* registry_;
    std::unordered_set<int> linked_;
    condition departed_;
    std::unordered_map<int, condition> sought_;  ///< Ranks whose address is being waited for.
};

}  // namespace sideband::launch
