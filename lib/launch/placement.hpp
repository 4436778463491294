#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include <sideband/core/name.hpp>

namespace sideband::launch {

/// What a daemon tells a rank about itself, through its environment.
struct placement {
    name self{1, 0};
    int size = 1;
    std::string session;  ///< Its daemon's directory; empty if none started it.
    std::string host;     ///< As the launcher lists it; empty if that has no host but its own.

    /// Empty unless its checkpoints are images. Then a `cr::image_plan`, as text.
    std::string image;

    /// Throws `invalid_argument`, naming the variable, if they make no sense.
    static placement from_environment(std::span<const std::string> environment);

    /// One with no value is to be unset.
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> variables() const;
};

}  // namespace sideband::launch
