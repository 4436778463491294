#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include <sideband/launch/hosts.hpp>
#include <sideband/launch/job_spec.hpp>

#include "host_names.hpp"

namespace sideband {
namespace {

int most_ranks_on(const host_entry& host, int per_host) {
    return std::min(host.max_slots > 0 ? host.max_slots : max_job_size,
                    per_host > 0 ? per_host : max_job_size);
}

int slots_on(const host_entry& host, int per_host) {
    return std::min(std::max({host.slots, per_host, 1}), most_ranks_on(host, per_host));
}

/// Adds hosts to `placed` in turn, each as often as its `room` allows, until there are `size`.
void deal_ranks(std::vector<int>& placed, std::size_t size, std::vector<int> room) {
    std::vector<int> open(room.size());
    std::iota(open.begin(), open.end(), 0);
    while (placed.size() < size && !open.empty()) {
        std::erase_if(open, [&](int host) { return room[host]-- == 0; });
        const auto dealt = static_cast<std::ptrdiff_t>(std::min(open.size(), size - placed.size()));
        placed.insert(placed.end(), open.begin(), open.begin() + dealt);
    }
}

}  // namespace

int count_slots(std::span<const host_entry> hosts, int per_host) {
    int total = 0;
    for (const host_entry& host : hosts) {
        total += slots_on(host, per_host);
        if (total > max_job_size) {
            launch::refuse_hosts(
                fmt::format("the hosts have more slots than a job's {} ranks", max_job_size),
                errc::limit_exceeded);
        }
    }
    return total;
}

std::vector<int> map_ranks(std::span<const host_entry> hosts, int size, mapping order,
                           int per_host) {
    if (size < 0 || size > max_job_size)
        launch::refuse_hosts(fmt::format("a job cannot have {} ranks", size));
    const auto wanted = static_cast<std::size_t>(size);
    std::vector<int> slots;
    std::vector<int> spare;
    for (const host_entry& host : hosts) {
        slots.push_back(slots_on(host, per_host));
        spare.push_back(most_ranks_on(host, per_host) - slots.back());
    }

    std::vector<int> placed;
    if (order == mapping::node) {
        deal_ranks(placed, wanted, std::move(slots));
    } else {
        for (int host = 0; host < std::ssize(slots); ++host)
            placed.resize(std::min(wanted, placed.size() + slots[host]), host);
    }
    deal_ranks(placed, wanted, std::move(spare));
    if (placed.size() < wanted) {
        launch::refuse_hosts(fmt::format("{} ranks do not fit: {} leaves room for {} on {} hosts",
                                         size, per_host > 0 ? "the count per host" : "max_slots",
                                         placed.size(), hosts.size()),
                             errc::limit_exceeded);
    }
    if (order == mapping::slot) std::ranges::sort(placed);
    return placed;
}

}  // namespace sideband
