#include "tree_root.hpp"

namespace sideband::launch {

std::vector<int> tree_root::grow(const std::vector<host_entry>& hosts) {
    std::vector<int> numbers;
    for (const host_entry& each : hosts) {
        const int number = numbers.emplace_back(plan_.add(each));
        exchanges_.try_emplace(number, number);
    }
    below_.arrange(plan_.publish());
    return numbers;
}

std::vector<int> tree_root::remove(int daemon) {
    const tree_plan::upheaval changes = plan_.remove(daemon);
    for (const int each : changes.lost) exchanges_.erase(each);
    if (changes.moved.empty()) return changes.lost;
    below_.arrange(plan_.publish());
    for (const int each : changes.moved) {
        for (parcel& again : exchanges_.at(each).unconfirmed()) below_.send(std::move(again));
    }
    return changes.lost;
}

void tree_root::send(const std::set<int>& daemons, parcel sent) {
    for (const int each : daemons) {
        if (const auto found = exchanges_.find(each); found != exchanges_.end())
            sent.labels.push_back(found->second.stamp(sent.owner));
    }
    below_.send(std::move(sent));
}

void tree_root::on_ascent(ascent arrived) {
    for (const parcel& each : arrived.parcels) {
        const label& own = each.labels.at(0);
        const auto found = exchanges_.find(own.daemon);
        if (found == exchanges_.end() || !found->second.admit(own, each.body.size())) continue;
        const name source = local_->accept(buffer(each.body));
        if (source.job >= first_tool_job && source.job != runtime_job) tools_[source] = own.daemon;
        if (found->second.owes_receipt()) below_.send(found->second.receipt());
    }
}

void tree_root::on_child_lost(int daemon, std::string why) {
    local_->notify(head_name, report_lost{daemon, std::move(why)});
}

}  // namespace sideband::launch
