#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sideband::launch {

/// What a launcher other than ours tells a process about itself, through its environment.
struct foreign_rank {
    int rank = 0;
    int size = 1;
    std::string launch_id;        ///< Tells launches apart, where the launcher can.
    bool is_on_one_host = false;  ///< Whether the whole job is known to be.
    std::string_view size_variable;

    /// Empty unless there are several ranks. Throws `invalid_argument`, naming the variable.
    static std::optional<foreign_rank> from_environment(std::span<const std::string> environment);
};

}  // namespace sideband::launch
