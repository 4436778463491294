#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "branch.hpp"
#include "sequencer.hpp"
#include "tree_plan.hpp"

namespace sideband::launch {

/// The head's end of the tree: it decides the shape, and exchanges parcels with every daemon.
class tree_root final : branch::owner {
public:
    /// What arrives goes to `local`, as does a `report_lost` for each child that is.
    tree_root(oob::rpc& local, const session& own, tree_rules rules, int fan_out)
        : local_(&local),
          plan_(fan_out),
          below_(local.carrier().loop(), own, std::move(rules), *this) {}

    /// Starts a daemon on each, and gives their numbers. Parcels may be sent to them at once.
    std::vector<int> grow(const std::vector<host_entry>& hosts);

    void record_ready(int daemon, contact own) { plan_.record_ready(daemon, std::move(own)); }

    /// Mends the tree around a daemon. Gives it, and those that are lost with it.
    std::vector<int> remove(int daemon);

    /// `sent` has no labels yet. Daemons that are not in the tree are left out.
    void send(const std::set<int>& daemons, parcel sent);

    /// The daemon through which each tool on another host has spoken.
    [[nodiscard]] std::unordered_map<name, int>& tools() noexcept { return tools_; }

    [[nodiscard]] branch& children() noexcept { return below_; }

private:
    void on_ascent(ascent arrived) override;
    void on_child_lost(int daemon, std::string why) override;

    oob::rpc* local_;
    tree_plan plan_;
    branch below_;
    std::unordered_map<int, sequencer> exchanges_;
    std::unordered_map<name, int> tools_;
};

}  // namespace sideband::launch
