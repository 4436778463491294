#include "environment.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <sideband/core/text.hpp>

namespace sideband::launch {

void set_variable(std::vector<std::string>& environment, std::string_view variable,
                  std::string_view value) {
    std::string entry = std::string(variable) + '=';
    std::erase_if(environment, [&](const std::string& each) { return each.starts_with(entry); });
    environment.push_back(std::move(entry.append(value)));
}

void set_default(std::vector<std::string>& environment, std::string_view variable,
                 std::string_view value) {
    if (!detail::find_variable(environment, variable)) set_variable(environment, variable, value);
}

std::vector<std::string> merge_environments(std::vector<std::string> own,
                                            const std::vector<std::string>& creators) {
    constexpr std::array<std::string_view, 8> about_host{
        "HOSTNAME",      "SLURMD_NODENAME", "SLURM_NODEID", "SSH_CLIENT",
        "SSH_AUTH_SOCK", "SSH_CONNECTION",  "SSH_TTY",      "XDG_RUNTIME_DIR"};
    const auto name_of = [](std::string_view each) { return each.substr(0, each.find('=')); };
    // srun tells each daemon what its own node has been granted.
    const bool is_in_step = detail::find_variable(own, "SLURM_STEP_ID").has_value();
    const auto is_about_host = [&](std::string_view variable) {
        return std::ranges::find(about_host, variable) != about_host.end() ||
               (is_in_step &&
                (variable.ends_with("_ON_NODE") || variable.ends_with("_VISIBLE_DEVICES")));
    };
    std::vector<std::string> merged;
    std::set<std::string_view> given;
    for (const std::string& each : creators) {
        if (is_about_host(name_of(each))) continue;
        given.insert(name_of(each));
        merged.push_back(each);
    }
    for (std::string& each : own) {
        if (!given.contains(name_of(each))) merged.push_back(std::move(each));
    }
    return merged;
}

void set_torch_variables(std::vector<std::string>& environment, const assign_ranks& share,
                         int job_size) {
    for (const char* each : {"WORLD_SIZE", "ROLE_WORLD_SIZE"})
        set_variable(environment, each, std::to_string(job_size));
    set_variable(environment, "LOCAL_WORLD_SIZE", std::to_string(share.ranks.size()));
    set_variable(environment, "GROUP_RANK", std::to_string(share.host_number));
    set_variable(environment, "GROUP_WORLD_SIZE", std::to_string(share.host_count));
    set_variable(environment, "ROLE_NAME", "default");
    set_variable(environment, "TORCHELASTIC_RESTART_COUNT", "0");
    set_variable(environment, "TORCHELASTIC_MAX_RESTARTS", "0");
    // Rank 0 must host the store, even if an enclosing torchrun has one.
    set_variable(environment, "TORCHELASTIC_USE_AGENT_STORE", "False");
    set_default(environment, "TORCHELASTIC_RUN_ID", "none");
    set_default(environment, "MASTER_ADDR", share.host_count == 1 ? "127.0.0.1" : share.first_host);
    set_default(environment, "MASTER_PORT", "29500");
    if (share.ranks.size() > 1) set_default(environment, "OMP_NUM_THREADS", "1");
}

void set_torch_variables(std::vector<std::string>& environment, int rank, int place) {
    for (const char* each : {"RANK", "ROLE_RANK"})
        set_variable(environment, each, std::to_string(rank));
    set_variable(environment, "LOCAL_RANK", std::to_string(place));
}

}  // namespace sideband::launch
