#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <sideband/cr/policy.hpp>
#include <sideband/iof/format.hpp>
#include <sideband/launch/job_spec.hpp>
#include <sideband/launch/launcher_options.hpp>
#include <sideband/registry/value.hpp>

#include "doctor.hpp"
#include "snapshots.hpp"

namespace sideband::command {

/// The status for a command line that makes no sense.
inline constexpr int usage_status = 2;

struct run_options {
    job_spec spec;  ///< With no programs if there is a job file.
    std::string job_file;
    program defaults;  ///< The variables and directory that the command line gives to each program.
    bool has_count = false;
    launcher_options places;
    std::string hostfile;
    std::vector<std::vector<host_entry>> program_hosts;  ///< Those that each `:` part names.
    bool plaintext = false;
    iof::format style;
    std::string output_dir;
    bool dry_run = false;

    cr::policy checkpoints;  ///< With no directory if there are to be none.
    int checkpoint_signal = 0;
    int max_restarts = 0;
    bool is_restart = false;      ///< The programs are to come from a snapshot.
    std::set<std::string> given;  ///< For a restart: the options that override the snapshot's.

    [[nodiscard]] bool takes_checkpoints() const noexcept { return !checkpoints.directory.empty(); }
};

struct checkpoint_options {
    std::string job;
    cr::afterwards then = cr::afterwards::proceed;
    bool shows_timing = false;
    cr::timing_options timed;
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

struct registry_options {
    enum class verb : std::uint8_t { get, put, watch, dump };

    verb what = verb::get;
    std::string job;
    std::optional<std::string> segment;  ///< The job's if not given; for dump, all.
    std::vector<std::string> tokens;
    std::vector<std::string> keys;
    registry::value value;
    bool waits = false;
    std::optional<duration> timeout;
    bool as_json = false;
};

struct daemon_options {};

using parsed_command =
    std::variant<int, run_options, daemon_options, tool_options, registry_options,
                 checkpoint_options, snapshots_options, doctor_options>;

/// Gives a status instead if it has printed help or a usage error.
parsed_command parse_command_line(std::span<char* const> arguments);

}  // namespace sideband::command
