#include "host_pool.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/core/error.hpp>

namespace sideband::launch {
namespace {

bool is_own_host(const host_entry& host, const std::string& own_name) {
    if (!host.user.empty() || host.port != 0) return false;
    return host.name == "localhost" || host.name == own_name ||
           host.name == own_name.substr(0, own_name.find('.'));
}

}  // namespace

host_pool::host_pool(std::vector<host_entry> hosts, const std::string& own_name, int own_cpus) {
    if (hosts.empty()) hosts.push_back({own_name});
    for (host_entry& each : hosts) {
        if (each.name.empty() || each.name.starts_with('-') || each.user.starts_with('-')) {
            throw error(errc::invalid_argument,
                        fmt::format("'{}{}{}' cannot be a host", each.user,
                                    each.user.empty() ? "" : "@", each.name));
        }
        record& added = hosts_.emplace_back(record{std::move(each)});
        if (!is_own_host(added.host, own_name)) continue;
        added.state = host_status::stage::ready;
        added.daemon = 0;
        added.machine = own_name;
        if (added.host.slots == 0) added.host.slots = own_cpus;
    }
}

bool host_pool::has_other_hosts() const noexcept {
    return std::ranges::any_of(hosts_, [](const record& each) { return each.daemon != 0; });
}

std::set<int> host_pool::of_unknown_size() const {
    std::set<int> found;
    for (std::size_t i = 0; i < hosts_.size(); ++i) {
        if (hosts_[i].host.slots == 0) found.insert(static_cast<int>(i));
    }
    return found;
}

std::vector<int> host_pool::map(const job_spec& spec) const {
    const int size = spec.checked_size();
    std::vector<int> given(hosts_.size());
    for (const int each : spec.host_of) {
        if (each < 0 || each >= std::ssize(hosts_))
            throw error(errc::invalid_argument, fmt::format("the launcher has no host {}", each));
        if (hosts_[each].state == host_status::stage::lost)
            throw error(errc::unreachable, fmt::format("{} has been lost", hosts_[each].host.name));
        if (const host_entry& host = hosts_[each].host;
            ++given[each] > host.max_slots && host.max_slots != 0) {
            throw error(errc::limit_exceeded,
                        fmt::format("the ranks do not fit: {} has max_slots={}", host.name,
                                    host.max_slots));
        }
    }
    if (!spec.host_of.empty()) return spec.host_of;

    std::vector<host_entry> offered;
    std::vector<int> indices;
    const auto offer = [&](bool only_free_slots) {
        offered.clear();
        indices.clear();
        for (const record& each : hosts_) {
            const int slots = each.host.slots - (only_free_slots ? each.ranks : 0);
            if (each.state == host_status::stage::lost || (only_free_slots && slots <= 0)) continue;
            offered.emplace_back(each.host).slots = slots;
            indices.push_back(static_cast<int>(&each - hosts_.data()));
        }
    };
    offer(spec.per_host == 0);
    if (offered.empty() || count_slots(offered, spec.per_host) < size) offer(false);
    if (offered.empty()) throw error(errc::unreachable, "every host has been lost");

    std::vector<int> host_of = map_ranks(offered, size, spec.map_by, spec.per_host);
    for (int& each : host_of) each = indices[static_cast<std::size_t>(each)];
    return host_of;
}

}  // namespace sideband::launch
