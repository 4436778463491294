#include "plan.hpp"

#include <filesystem>

#include <fmt/format.h>

#include "commands.hpp"
#include "json.hpp"

namespace sideband::command {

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
        if (auto granted = allocation_from(backend.environment(), read))
            places.hosts = std::move(granted->hosts);
    }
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
    const std::vector<int> host_of =
        map_ranks(hosts, spec.checked_size(), spec.map_by, spec.per_host);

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
