#include "foreign_rank.hpp"

#include <array>

#include <fmt/format.h>

#include <sideband/core/error.hpp>
#include <sideband/core/text.hpp>
#include <sideband/launch/job_spec.hpp>

namespace sideband::launch {
namespace {

/// The variables of one launcher.
struct convention {
    std::string_view rank;
    std::string_view size;
    std::string_view local_size;
    std::array<std::string_view, 2> launch_id;
    std::string_view only_with;
    std::string_view not_with;
    bool may_wrap_another = false;  ///< A job of one is then no reason to look no further.
};

/// Launchers start one another and variables are inherited, so the usual innermost comes first.
constexpr std::array conventions{
    convention{"SIDEBAND_RANK", "SIDEBAND_SIZE"},
    convention{.rank = "RANK",
               .size = "WORLD_SIZE",
               .local_size = "LOCAL_WORLD_SIZE",
               .launch_id = {"TORCHELASTIC_RUN_ID"},
               .only_with = "TORCHELASTIC_RUN_ID"},
    convention{"OMPI_COMM_WORLD_RANK",
               "OMPI_COMM_WORLD_SIZE",
               "OMPI_COMM_WORLD_LOCAL_SIZE",
               {"PMIX_NAMESPACE"}},
    convention{"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    // A batch script has SLURM_PROCID and SLURM_NTASKS too, but it is not a step. Under --pty, only
    // the first task has a terminal, and a shell.
    convention{.rank = "SLURM_PROCID",
               .size = "SLURM_STEP_NUM_TASKS",
               .local_size = "SLURM_STEP_TASKS_PER_NODE",
               .launch_id = {"SLURM_JOB_ID", "SLURM_STEP_ID"},
               .not_with = "SLURM_PTY_PORT",
               .may_wrap_another = true},
    // Scripts export these two freely, so without torchrun's own mark they come last.
    convention{.rank = "RANK",
               .size = "WORLD_SIZE",
               .local_size = "LOCAL_WORLD_SIZE",
               .only_with = "RANK"},
};

}  // namespace

std::optional<foreign_rank> foreign_rank::from_environment(
    std::span<const std::string> environment) {
    const auto value = [&](std::string_view variable) {
        return detail::trim(detail::find_variable(environment, variable).value_or(""));
    };
    const auto number = [&](std::string_view variable, int least, int most) {
        const auto parsed = detail::parse_number<int>(value(variable));
        if (parsed && *parsed >= least && *parsed <= most) return *parsed;
        throw error(errc::invalid_argument,
                    fmt::format("bad value '{}' for {}: expected a number from {} to {}",
                                value(variable), variable, least, most));
    };
    for (const convention& each : conventions) {
        if (value(each.size).empty() || !value(each.not_with).empty()) continue;
        if (!each.only_with.empty() && value(each.only_with).empty()) continue;
        const int size = number(each.size, 1, max_job_size);
        if (size == 1 && each.may_wrap_another) continue;
        if (size == 1) break;
        return foreign_rank{
            .rank = number(each.rank, 0, size - 1),
            .size = size,
            .launch_id = fmt::format("{} {}", value(each.launch_id[0]), value(each.launch_id[1])),
            .is_on_one_host = value(each.local_size) == value(each.size),
            .size_variable = each.size};
    }
    return std::nullopt;
}

}  // namespace sideband::launch
