#pragma once

#include <source_location>

namespace sideband::detail {

[[noreturn]] void invariant_broken(const char* claim, std::source_location where) noexcept;

/// Aborts unless `holds`, in release builds too. For our own logic only: input never gets here.
inline void invariant(bool holds, const char* claim,
                      std::source_location where = std::source_location::current()) noexcept {
    if (!holds) [[unlikely]]
        invariant_broken(claim, where);
}

}  // namespace sideband::detail
