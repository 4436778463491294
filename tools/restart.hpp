#pragma once

#include <sideband/io/loop.hpp>

#include "options.hpp"

namespace sideband::command {

/// Notes in the policy what else a later `sideband restart` needs of these options.
void record_options(io::backend& backend, run_options& chosen);

/// For `sideband restart`: takes the programs, and the options that were not given again, from the
/// snapshot.
task<> recall_options(io::loop& loop, run_options& chosen);

}  // namespace sideband::command
