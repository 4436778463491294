#pragma once

#include <string>

#include <sideband/io/loop.hpp>

#include "options.hpp"

namespace sideband::command {

/// Reads the job file, the hostfile or the batch system's allocation, and fills in the defaults.
void complete_plan(io::backend& backend, run_options& chosen);

/// Whether the job is to have one rank for each slot.
bool fills_hosts(const run_options& chosen) noexcept;

/// A line for each rank. Hosts whose slots are not given are taken to be like this one.
std::string describe_plan(io::backend& backend, run_options chosen);

}  // namespace sideband::command
