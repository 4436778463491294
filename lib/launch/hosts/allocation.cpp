#include <algorithm>

#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/launch/hosts.hpp>
#include <sideband/launch/job_spec.hpp>

#include "host_names.hpp"

namespace sideband {
namespace {

/// Slurm writes 4,4,1 as `4(x2),1`.
std::vector<int> expand_slurm_counts(std::string_view text) {
    std::vector<int> counts;
    for (const std::string_view run : detail::split(text, ',')) {
        const std::size_t open = run.ends_with(')') ? run.find("(x") : std::string_view::npos;
        const std::string_view times =
            open == std::string_view::npos ? "1" : run.substr(open + 2, run.size() - open - 3);
        const int room = max_hosts - static_cast<int>(counts.size());
        counts.insert(counts.end(), launch::parse_count(times, "repeat count", room),
                      launch::parse_count(run.substr(0, open), "count", max_job_size));
    }
    return counts;
}

void fill_slurm_slots(std::vector<host_entry>& hosts, std::span<const std::string> environment) {
    // Inside a step, the first describes that step alone, which may have fewer hosts.
    for (const char* variable : {"SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"}) {
        const std::string_view text = detail::find_variable(environment, variable).value_or("");
        const auto counts = launch::parse_at(variable, [&] { return expand_slurm_counts(text); });
        if (counts.size() != hosts.size()) continue;
        for (std::size_t i = 0; i < hosts.size(); ++i) hosts[i].slots = counts[i];
        return;
    }
    launch::refuse_hosts(
        fmt::format("neither SLURM_TASKS_PER_NODE nor SLURM_JOB_CPUS_PER_NODE has a count for "
                    "each of the allocation's {} hosts",
                    hosts.size()));
}

}  // namespace

std::vector<host_entry> allocation_from(
    std::span<const std::string> environment,
    const std::function<std::string(const std::string& path)>& read_file) {
    const auto value = [&](std::string_view variable) {
        return detail::find_variable(environment, variable).value_or("");
    };
    for (const char* variable : {"SLURM_JOB_NODELIST", "SLURM_NODELIST"}) {
        if (value("SLURM_JOB_ID").empty() || value(variable).empty()) continue;
        auto hosts = launch::parse_at(variable, [&] { return parse_host_list(value(variable)); });
        fill_slurm_slots(hosts, environment);
        return hosts;
    }

    const std::string path(value("PBS_NODEFILE"));
    if (value("PBS_JOBID").empty() || path.empty()) return {};
    auto hosts =
        launch::parse_at("PBS_NODEFILE", [&] { return parse_hostfile(read_file(path), path); });
    // The file has a line for each slot.
    for (host_entry& host : hosts) host.slots = std::max(host.slots, 1);
    return hosts;
}

}  // namespace sideband
