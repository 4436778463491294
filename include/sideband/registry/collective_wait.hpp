#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sideband::registry {

/// A collective that has not ended.
struct collective_wait {
    std::string kind;
    std::uint64_t number = 0;  ///< Among those of its group, from 1.
    std::vector<int> missing;  ///< In a status, over 64 are given only for the first that waits.
};

/// Such as "fence 3, which lacks ranks 1, 4-7".
std::string to_string(const collective_wait& waiting);

}  // namespace sideband::registry
