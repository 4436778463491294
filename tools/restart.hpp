#pragma once

#include <string>
#include <vector>

#include <sideband/io/loop.hpp>

#include "options.hpp"

namespace sideband::command {

/// Notes in the policy what else a later `sideband restart` needs of these options.
void record_options(io::backend& backend, run_options& chosen);

/// For `sideband restart`: takes the programs, and the options that were not given again, from the
/// snapshot.
task<> recall_options(io::loop& loop, run_options& chosen);

/// Readies the options for another try, without the hosts that were lost. False if none is left.
bool plan_retry(run_options& chosen, const std::vector<host_status>& hosts);

/// What to tell the user of the try with that `number`.
task<std::string> describe_retry(io::loop& loop, const run_options& chosen, int number);

}  // namespace sideband::command
