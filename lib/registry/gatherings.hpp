#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/registry/collective_wait.hpp>

#include "table_shelf.hpp"

namespace sideband::registry {

/// The collectives of one job, at the server. Each is known by its group and its number in that
/// group, and ends in one way for all its members.
class gatherings {
public:
    gatherings(job_id job, int size, table_shelf& shelf) noexcept
        : job_(job), size_(size), shelf_(&shelf) {}

    /// An arrival stands even if its wait is cancelled, so that the members' numbers stay in step.
    task<std::vector<table_reference>> arrive(int rank, arrive_request request);

    void depart(int rank, bool has_died);
    fence_layers& modex() noexcept { return modex_; }

    /// What each rank that is in a collective is waiting for.
    [[nodiscard]] std::map<int, collective_wait> waits() const;

private:
    struct gathering {
        group members;
        std::uint64_t number = 0;
        std::map<int, arrive_request> arrivals;
        std::set<int> given_up;  ///< Ranks that have arrived, but no longer wait.
        std::optional<result<std::vector<shelved_table>>> outcome;
        condition ended;
    };

    [[nodiscard]] std::size_t size_of(const group& members) const noexcept;
    [[nodiscard]] std::optional<error> loss_in(const group& members, collective kind) const;
    [[nodiscard]] collective_wait wait_in(const gathering& open) const;
    std::vector<shelved_table> complete(const gathering& full);
    void end(gathering& open, result<std::vector<shelved_table>> outcome);

    job_id job_;
    int size_;
    table_shelf* shelf_;
    fence_layers modex_;
    std::map<std::pair<group, std::uint64_t>, std::shared_ptr<gathering>> open_;
    std::vector<std::pair<int, bool>> departures_;  ///< In order, with whether each died.

    /// Members read a result before they arrive again, so it is kept until the next is complete.
    std::map<group, std::vector<shelved_table>> latest_;
};

}  // namespace sideband::registry
