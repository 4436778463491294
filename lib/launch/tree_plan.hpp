#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tree_protocol.hpp"

namespace sideband::launch {

/// The shape of the tree, which only the head decides. It does no I/O. The head is daemon 0, and
/// a parent's number is always less than its child's.
class tree_plan {
public:
    /// What the loss of one daemon does to the others.
    struct upheaval {
        std::vector<int> lost;   ///< It, and those that it had yet to bring up.
        std::vector<int> moved;  ///< The rest below it, which now hang from its parent.
    };

    explicit tree_plan(int fan_out) : fan_out_(fan_out), members_(1) {}

    /// Gives the new daemon's number. It goes to the first that has room for a child.
    int add(host_entry host);

    void record_ready(int daemon, contact own) { at(daemon).own = std::move(own); }
    upheaval remove(int daemon);

    /// The whole tree as it is now, in a new edition.
    layout publish();

private:
    struct member {
        tree_node node;
        std::optional<contact> own;
        int children = 0;
        bool is_lost = false;
    };

    member& at(int daemon) { return members_.at(static_cast<std::size_t>(daemon)); }

    int fan_out_;
    int first_with_room_ = 0;
    std::uint64_t edition_ = 0;
    std::vector<member> members_;
};

}  // namespace sideband::launch
