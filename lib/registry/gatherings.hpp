#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <sideband/core/condition.hpp>

#include "table_shelf.hpp"

namespace sideband::registry {

/// Sends one conclusion to several deputies, which are known by their daemons' numbers.
using announcer = std::function<void(const std::set<int>& deputies, const conclusion&)>;

/// The collectives of one job, at the server. Each ends in one way for all its members.
class gatherings {
public:
    gatherings(job_id job, int size, table_shelf& shelf, const announcer& announce) noexcept
        : job_(job), size_(size), shelf_(&shelf), announce_(&announce) {}

    /// An arrival stands even if its wait is cancelled, so that the members' numbers stay in step.
    task<std::vector<table_reference>> arrive(int rank, arrive_request request);

    /// Ranks of another host, whose deputy will be told the conclusion.
    void arrive_through(int deputy, report_arrivals report);

    /// Gives what the rank was waiting for, unless the collective has ended.
    std::optional<collective_wait> give_up(const collective_id& at, int rank);

    /// `how` is such as "has left".
    void depart(int rank, std::string how);
    fence_layers& modex() noexcept { return modex_; }

    /// What each rank that is in a collective is waiting for.
    [[nodiscard]] std::map<int, collective_wait> waits() const;

private:
    using outcome = result<std::vector<shelved_table>>;

    struct gathering {
        collective_id id;
        std::map<int, arrival> arrivals;
        std::size_t direct_arrivals = 0;  ///< Those that came through no deputy.
        std::set<int> deputies;
        std::set<int> given_up;  ///< Ranks that have arrived, but no longer wait.
        std::optional<gatherings::outcome> outcome;
        condition ended;

        [[nodiscard]] collective kind() const { return arrivals.begin()->second.kind; }
    };

    void check(const group& members, int rank, collective kind) const;
    std::shared_ptr<gathering> open(const collective_id& id);
    void end_if_decided(gathering& open);
    std::vector<shelved_table> complete(const gathering& full);
    void end(gathering& open, outcome reached);
    conclusion conclude(const gathering& open, const outcome& reached);
    [[nodiscard]] std::size_t size_of(const group& members) const noexcept;
    [[nodiscard]] std::optional<error> loss_in(const gathering& open) const;
    [[nodiscard]] collective_wait wait_in(const gathering& open) const;

    job_id job_;
    int size_;
    table_shelf* shelf_;
    const announcer* announce_;
    fence_layers modex_;
    std::uint64_t newest_announced_ = 0;  ///< Of the fences' layers.
    std::map<collective_id, std::shared_ptr<gathering>> open_;
    std::vector<std::pair<int, std::string>> departures_;  ///< In order.

    /// Members read a result before they arrive again, so it is kept until the next is complete.
    std::map<group, std::vector<shelved_table>> latest_;
};

}  // namespace sideband::registry
