#pragma once

#include <cerrno>
#include <string>

#include <sideband/core/error.hpp>
#include <sideband/io/keeper.hpp>

namespace sideband::io {

/// As `system_failure`, for starting a process or a thread, where the system's words for one cause
/// do not say what ran out.
inline error start_failure(int number, std::string_view attempt) {
    const error plain = system_failure(number, attempt);
    const std::string hint =
        number == EAGAIN ? "; the limit on processes (ulimit -u) may have been reached" : "";
    return {plain.code(), plain.what() + hint};
}

/// Why a child did not start, for an event that says so.
inline std::string why_unstarted(const child_event& end, const std::string& program,
                                 const std::string& directory) {
    if (end.what == child_event::kind::lacks_interpreter) {
        return program +
               ": its interpreter was not found; a #! line may be wrong, or end in a carriage "
               "return";
    }
    const bool is_directory = end.what == child_event::kind::cannot_enter;
    return start_failure(end.value, is_directory ? "cannot enter " + directory : program).what();
}

}  // namespace sideband::io
