#pragma once

#include <string>
#include <vector>

#include <sideband/io/loop.hpp>
#include <sideband/launch/session.hpp>

#include "json.hpp"
#include "options.hpp"

namespace sideband::command {

struct ending {
    int status = 0;
    bool is_by_interrupt = false;  ///< The command got SIGINT, and that is what `status` says.
};

task<ending> run(io::loop& loop, run_options chosen);

/// Each gives the exit status.
task<int> inspect(io::loop& loop, tool_options chosen);
task<int> checkpoint(io::loop& loop, checkpoint_options chosen);
task<int> use_registry(io::loop& loop, registry_options chosen);

struct found_job {
    launch::session where;
    listed_job listed;
};

/// `given` is `PID.JOB`, or `PID` for a launcher's first job, or empty for the obvious one.
task<found_job> choose_job(io::loop& loop, std::string given);

inline constexpr std::string_view clear_line = "\r\033[K";

/// Writes without blocking the loop, and fails if it cannot.
task<> print(io::loop& loop, int descriptor, std::string text);

/// The same on standard error, where nothing more can be done about a failure.
task<> complain(io::loop& loop, std::string text);

/// The words as one line, with those that are not plain in quotes.
std::string quote_command(const std::vector<std::string>& words);

}  // namespace sideband::command
