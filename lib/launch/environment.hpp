#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol.hpp"

/// Making a rank's environment, as `NAME=VALUE` strings.
namespace sideband::launch {

void set_variable(std::vector<std::string>& environment, std::string_view variable,
                  std::string_view value);

/// The same, unless it has a value already.
void set_default(std::vector<std::string>& environment, std::string_view variable,
                 std::string_view value);

/// The creator's variables on top of this daemon's, but for those that describe a host.
std::vector<std::string> merge_environments(std::vector<std::string> own,
                                            const std::vector<std::string>& creators);

/// What torchrun sets alike for all the ranks of a host, and then for each.
void set_torch_variables(std::vector<std::string>& environment, const assign_ranks& share,
                         int job_size);
void set_torch_variables(std::vector<std::string>& environment, int rank, int place);

}  // namespace sideband::launch
