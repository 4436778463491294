#pragma once

#include <variant>

#include <sideband/launcher.hpp>

#include "options.hpp"
#include "run_signals.hpp"

namespace sideband::command {

/// Creates the job, which on other hosts can take a while: a terminal is shown the progress, and
/// the timeout or a signal ends the wait. Gives the job or, with all cleared up, an exit status.
/// A retry that fails first hears from its other hosts, for a short while.
task<std::variant<job, int>> create_job(io::loop& loop, launcher& head, run_options& chosen,
                                        signal_relay& signals, bool is_retry);

}  // namespace sideband::command
