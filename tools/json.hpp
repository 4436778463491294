#pragma once

#include <string>
#include <vector>

#include <sideband/core/settings.hpp>
#include <sideband/launch/job_state.hpp>
#include <sideband/registry/entry.hpp>

/// All that the command prints as JSON.
namespace sideband::command {

/// A line of `sideband ps`.
struct listed_job {
    int launcher = 0;
    job_summary summary;

    [[nodiscard]] std::string label() const { return fmt::format("{}.{}", launcher, summary.id); }
};

std::string to_json(const std::vector<listed_job>& jobs);
std::string to_json(const std::vector<rank_status>& ranks);
std::string to_json(const settings& all);

/// One line.
std::string to_json(const std::string& segment, const registry::event& shown);

}  // namespace sideband::command
