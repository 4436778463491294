#include "tree_plan.hpp"

#include <algorithm>

namespace sideband::launch {

int tree_plan::add(host_entry host) {
    while (at(first_with_room_).is_lost || at(first_with_room_).children >= fan_out_)
        ++first_with_room_;
    ++at(first_with_room_).children;
    const auto number = static_cast<int>(members_.size());
    members_.push_back({{.number = number, .parent = first_with_room_, .host = std::move(host)}});
    return number;
}

tree_plan::upheaval tree_plan::remove(int daemon) {
    const int heir = at(daemon).node.parent;
    at(daemon).is_lost = true;
    --at(heir).children;
    first_with_room_ = std::min(first_with_room_, heir);

    upheaval changes{.lost = {daemon}};
    for (member& each : members_) {
        if (each.is_lost) continue;
        const bool is_orphan = at(each.node.parent).is_lost;
        if (is_orphan && !each.own) {
            // It may be running all the same, and so must not be started a second time.
            each.is_lost = true;
            changes.lost.push_back(each.node.number);
        } else if (is_orphan || std::ranges::binary_search(changes.moved, each.node.parent)) {
            ++each.node.moves;
            changes.moved.push_back(each.node.number);
            if (!is_orphan) continue;
            each.node.parent = heir;
            each.node.running_at = each.own;
            ++at(heir).children;
        }
    }
    return changes;
}

layout tree_plan::publish() {
    layout whole{.edition = ++edition_};
    for (const member& each : members_) {
        if (!each.is_lost) whole.nodes.push_back(each.node);
    }
    return whole;
}

}  // namespace sideband::launch
