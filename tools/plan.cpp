#include "plan.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "commands.hpp"
#include "job_file.hpp"

namespace sideband::command {
namespace {

/// Hosts that only the first program names are the whole job's, as for Hydra. Otherwise each
/// program runs on those that it names, or if it names none, on any.
void place_programs(run_options& chosen) {
    std::vector<host_entry>& hosts = chosen.places.hosts;
    const auto index_of = [&](const host_entry& wanted) {
        const auto found = std::ranges::find(hosts, wanted.name, &host_entry::name);
        if (found != hosts.end()) return static_cast<int>(found - hosts.begin());
        hosts.push_back(wanted);
        return static_cast<int>(hosts.size()) - 1;
    };
    const auto& lists = chosen.program_hosts;
    if (std::all_of(lists.begin() + 1, lists.end(), [](auto& each) { return each.empty(); })) {
        if (!lists[0].empty()) hosts = lists[0];
        return;
    }
    for (const auto& list : lists) std::ranges::for_each(list, index_of);
    job_spec& spec = chosen.spec;
    static_cast<void>(spec.checked_size());
    for (std::size_t i = 0; i < lists.size(); ++i) {
        const std::vector<host_entry> own = lists[i].empty() ? hosts : lists[i];
        for (const int each : map_ranks(own, spec.programs[i].count, spec.map_by, spec.per_host))
            spec.host_of.push_back(index_of(own[each]));
    }
}

}  // namespace

void complete_plan(io::backend& backend, run_options& chosen) {
    const auto read = [&backend](const std::string& path) {
        constexpr std::size_t largest_file = std::size_t{16} << 20U;
        return std::string(backend.host().read_file(path, largest_file).text());
    };
    if (!chosen.job_file.empty()) {
        chosen.spec.programs =
            parse_job_file(read(chosen.job_file), chosen.job_file, chosen.defaults);
    }
    launcher_options& places = chosen.places;
    if (!chosen.hostfile.empty()) {
        places.hosts = parse_hostfile(read(chosen.hostfile), chosen.hostfile);
    } else if (places.hosts.empty()) {
        places.hosts = allocation_from(backend.environment(), read);
    }
    if (!chosen.program_hosts.empty()) place_programs(chosen);
    if (places.daemon_program.empty()) {
        std::error_code unknown;
        const std::filesystem::path own = std::filesystem::read_symlink("/proc/self/exe", unknown);
        places.daemon_program = unknown ? launcher_options().daemon_program : own.string();
    }
    if (chosen.spec.per_host != 0 && !chosen.has_count && chosen.job_file.empty()) {
        chosen.spec.programs.front().count = places.hosts.empty()
                                                 ? chosen.spec.per_host
                                                 : count_slots(places.hosts, chosen.spec.per_host);
        chosen.has_count = true;
    }
}

bool fills_hosts(const run_options& chosen) noexcept {
    return !chosen.has_count && chosen.job_file.empty() && !chosen.places.hosts.empty();
}

std::string describe_plan(io::backend& backend, run_options chosen) {
    job_spec& spec = chosen.spec;
    std::vector<host_entry> hosts = chosen.places.hosts;
    if (hosts.empty()) hosts.push_back({backend.host().host_name()});
    for (host_entry& each : hosts) {
        if (each.slots == 0) each.slots = backend.host().cpu_count();
    }
    if (fills_hosts(chosen)) spec.programs.front().count = count_slots(hosts);
    const int size = spec.checked_size();
    const std::vector<int> host_of =
        spec.host_of.empty() ? map_ranks(hosts, size, spec.map_by, spec.per_host) : spec.host_of;

    std::string plan;
    std::size_t rank = 0;
    for (const program& each : spec.programs) {
        std::vector<std::string> words;
        words.reserve(each.variables.size() + each.command.size());
        for (const auto& [variable, value] : each.variables)
            words.push_back(fmt::format("{}={}", variable, value));
        words.insert(words.end(), each.command.begin(), each.command.end());
        const std::string place =
            each.directory.empty() ? "" : " in " + quote_command({each.directory});
        for (int i = 0; i < each.count; ++i, ++rank) {
            plan += fmt::format("rank {} on {}{}: {}\n", rank,
                                hosts[static_cast<std::size_t>(host_of[rank])].name, place,
                                quote_command(words));
        }
    }
    return plan;
}

}  // namespace sideband::command
