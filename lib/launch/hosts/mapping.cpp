#include <algorithm>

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

/// What one host may still be dealt, and how many of them at each of its turns.
struct hand {
    int host;
    int room;
    int at_a_time = 1;
};

/// Adds hosts to `placed` in turn, until there are `size` or none has room.
void deal_ranks(std::vector<int>& placed, std::size_t size, std::vector<hand> open) {
    while (placed.size() < size && !open.empty()) {
        for (hand& each : open) {
            const int dealt = std::min(each.room, each.at_a_time);
            placed.resize(std::min(size, placed.size() + dealt), each.host);
            each.room -= dealt;
        }
        std::erase_if(open, [](const hand& each) { return each.room == 0; });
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
    const int most_per_host = order == mapping::rounds ? 0 : per_host;
    std::vector<hand> within_slots;
    std::vector<hand> beyond_slots;
    for (int host = 0; host < std::ssize(hosts); ++host) {
        const int slots = slots_on(hosts[host], per_host);
        within_slots.push_back({host, slots, order == mapping::node ? 1 : slots});
        beyond_slots.push_back({host, most_ranks_on(hosts[host], most_per_host) - slots,
                                order == mapping::rounds ? slots : 1});
    }

    std::vector<int> placed;
    deal_ranks(placed, wanted, std::move(within_slots));
    deal_ranks(placed, wanted, std::move(beyond_slots));
    if (placed.size() < wanted) {
        launch::refuse_hosts(
            fmt::format("{} ranks do not fit: {} leaves room for {} on {} hosts", size,
                        most_per_host > 0 ? "the count per host" : "max_slots", placed.size(),
                        hosts.size()),
            errc::limit_exceeded);
    }
    if (order == mapping::slot) std::ranges::sort(placed);
    return placed;
}

}  // namespace sideband
