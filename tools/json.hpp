#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/settings.hpp>
#include <sideband/launch/job_spec.hpp>
#include <sideband/launch/job_state.hpp>
#include <sideband/registry/entry.hpp>

/// All that the command reads or prints as JSON.
namespace sideband::command {

/// A line of `sideband ps`.
struct listed_job {
    int launcher = 0;
    job_summary summary;

    [[nodiscard]] std::string label() const { return fmt::format("{}.{}", launcher, summary.id); }
};

/// Each program starts as `defaults`. Throws `invalid_argument`, naming `path` and the place in it.
std::vector<program> parse_job_file(std::string_view text, const std::string& path,
                                    const program& defaults);

std::string to_json(const std::vector<listed_job>& jobs);
std::string to_json(const std::vector<rank_status>& ranks);
std::string to_json(const settings& all);

/// One line.
std::string to_json(const std::string& segment, const registry::event& shown);

}  // namespace sideband::command
