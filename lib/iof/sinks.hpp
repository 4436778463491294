#pragma once

#include <cstdint>
#include <string>

#include <sideband/core/mutex.hpp>
#include <sideband/io/file.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/iof/format.hpp>
#include <sideband/iof/subscription.hpp>

/// Each runs until its subscription ends, adding to `moved` as it goes.
namespace sideband::iof {

task<> write_rendered(subscription from, io::file to, format style, std::uint64_t& moved);

/// Ends at the first end of stream, too. It begins no write while `intake` is held.
task<> write_input(subscription from, io::file to, mutex& intake, std::uint64_t& moved);

/// It tells `centre` of a sync that fails, and goes on unless that has lost output.
task<> write_files(subscription from, hub& centre, io::loop& loop, std::string directory,
                   job_id main_job, bool is_restarting, std::uint64_t& moved);

}  // namespace sideband::iof
