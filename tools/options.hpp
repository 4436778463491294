#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <sideband/iof/format.hpp>
#include <sideband/launch/job_spec.hpp>

namespace sideband::command {

/// The status for a command line that makes no sense.
inline constexpr int usage_status = 2;

struct run_options {
    job_spec spec;  ///< With no programs if there is a job file.
    std::string job_file;
    program defaults;  ///< The variables and directory that the command line gives to each program.
    iof::format style;
    std::string output_dir;
    bool dry_run = false;
};

/// For the commands that look at or act on a running job.
struct tool_options {
    enum class verb : std::uint8_t { ps, status, logs, signal, kill, settings };

    verb what = verb::ps;
    std::string job;  ///< `PID` or `PID.JOB`; if empty, the only one.
    int rank = any_rank;
    int signal = 0;
    bool as_json = false;
    bool follows = false;
    iof::format style;
};

/// Gives a status instead if it has printed help or a usage error.
std::variant<int, run_options, tool_options> parse_command_line(std::span<char* const> arguments);

}  // namespace sideband::command
