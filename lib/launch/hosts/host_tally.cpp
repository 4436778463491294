#include "host_tally.hpp"

#include <fmt/format.h>

#include <sideband/launch/job_spec.hpp>

#include "host_names.hpp"

namespace sideband::launch {
namespace {

template <class T>
void merge_attribute(T& known, const T& given, std::string_view what, std::string_view host) {
    if (given == T{}) return;
    if (known != T{} && known != given)
        refuse_hosts(fmt::format("{} has {} {} here, but {} earlier", host, what, given, known));
    known = given;
}

}  // namespace

host_mention::host_mention(std::string_view text) {
    if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
        user = checked_user(text.substr(0, at));
        text.remove_prefix(at + 1);
    }
    const std::size_t colon = text.rfind(':');
    const bool is_ipv6 = text.find(':') != colon;
    const bool has_count =
        is_ipv6 ? text.starts_with('[') && text[colon - 1] == ']' : colon != std::string_view::npos;
    if (has_count) {
        const std::string_view count = text.substr(colon + 1);
        slots = count == "*" || count == "auto" ? 0 : parse_count(count, "slots", max_job_size);
        text = text.substr(0, colon);
    }
    if (is_ipv6 && text.starts_with('[') && text.ends_with(']'))
        text = text.substr(1, text.size() - 2);
    names = is_ipv6 ? std::vector{checked_ipv6(text)} : expand_hosts(text);
}

void host_tally::add(const host_mention& mention) {
    // A short range can be repeated without end, and each time costs what it stands for.
    mentions_ += mention.names.size();
    if (mentions_ > max_job_size) {
        refuse_hosts(fmt::format("hosts are named more than {} times in all", max_job_size),
                     errc::limit_exceeded);
    }
    const int slots = mention.slots.value_or(1);
    for (const std::string& host_name : mention.names) {
        const auto [place, is_new] = index_.try_emplace(host_name, records_.size());
        if (is_new) records_.push_back({.host = {.name = host_name}});
        if (records_.size() > max_hosts)
            refuse_hosts(fmt::format("more than {} hosts", max_hosts), errc::limit_exceeded);

        auto& [host, has_default_slots] = records_[place->second];
        if (!is_new && (slots == 0 || host.slots == 0))
            refuse_hosts(fmt::format("{} is named twice, once with all its CPUs", host.name));
        has_default_slots = is_new && !mention.slots;
        host.slots += slots;
        merge_attribute(host.user, mention.user, "user", host.name);
        merge_attribute(host.port, mention.port, "port", host.name);
        merge_attribute(host.max_slots, mention.max_slots, "max_slots", host.name);
        if (const int most = host.max_slots != 0 ? host.max_slots : max_job_size; host.slots > most)
            refuse_hosts(
                fmt::format("{} has {} slots, but its most is {}", host.name, host.slots, most));
    }
}

std::vector<host_entry> host_tally::finish(int default_slots) && {
    if (records_.empty()) refuse_hosts("no hosts are named");
    std::vector<host_entry> hosts;
    hosts.reserve(records_.size());
    for (auto& [host, has_default_slots] : records_) {
        if (has_default_slots) host.slots = host.max_slots != 0 ? host.max_slots : default_slots;
        hosts.push_back(std::move(host));
    }
    return hosts;
}

}  // namespace sideband::launch

std::vector<sideband::host_entry> sideband::parse_host_list(std::string_view text) {
    return launch::parse_at("host list", [text] {
        launch::host_tally tally;
        for (const std::string_view each : launch::split_hosts(text))
            tally.add(launch::host_mention(each));
        return std::move(tally).finish(1);
    });
}
