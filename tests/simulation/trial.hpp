#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tally.hpp"

namespace simulation {

struct verdict {
    std::optional<std::string> failure;  ///< Names the check.
    std::uint64_t digest = 0;
    std::string log;
};

/// Runs the job that `seed` chooses, through the faults that it chooses, and restarts it until it
/// has succeeded. `log_levels` is the product's setting.
verdict run_trial(std::uint64_t seed, tally& counts, const std::string& log_levels);

}  // namespace simulation
