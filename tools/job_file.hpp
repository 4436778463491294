#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sideband/launch/job_spec.hpp>

namespace sideband::command {

/// Each program starts as `defaults`. Throws `invalid_argument`, naming `path` and the place in it.
std::vector<program> parse_job_file(std::string_view text, const std::string& path,
                                    const program& defaults);

}  // namespace sideband::command
