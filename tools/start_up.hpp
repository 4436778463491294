#pragma once

#include <variant>
#include <vector>

#include <sideband/io/signals.hpp>
#include <sideband/launcher.hpp>

#include "options.hpp"

namespace sideband::command {

/// Creates the job, which on other hosts can take a while: a terminal is shown the progress, and
/// the timeout or a signal ends the wait. Gives the job or, with all cleared up, an exit status.
/// Signals that are meant for the ranks are added to `deferred`.
task<std::variant<job, int>> create_job(io::loop& loop, launcher& head, run_options& chosen,
                                        io::signal_stream& signals, std::vector<int>& deferred);

}  // namespace sideband::command
