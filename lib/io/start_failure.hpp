#pragma once

#include <cerrno>
#include <string>

#include <sideband/core/error.hpp>

namespace sideband::io {

/// As `system_failure`, for starting a process or a thread, where the system's words for one cause
/// do not say what ran out.
inline error start_failure(int number, std::string_view attempt) {
    const error plain = system_failure(number, attempt);
    const std::string hint =
        number == EAGAIN ? "; the limit on processes (ulimit -u) may have been reached" : "";
    return {plain.code(), plain.what() + hint};
}

}  // namespace sideband::io
