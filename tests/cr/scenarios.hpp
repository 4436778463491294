#pragma once

#include <cstdio>
#include <filesystem>
#include <map>
#include <string_view>

#include "../launch/scenario.hpp"

/// Programs that run until the file `stop` exists, and check all the while that no message or step
/// has been lost or repeated. Rank 0 first says whether it is "fresh" or "restarted".
namespace scenario {

using program = sb::task<> (*)(sb::node&);
using catalogue = std::map<std::string_view, program>;

catalogue traffic_scenarios();
catalogue state_scenarios();
catalogue parking_scenarios();
catalogue stream_scenarios();

/// Restarts the scenario "hooks" of the program at `path`, prints its status, and outlives it.
int restart_as_launcher(const char* path);

inline bool has_file(const std::string& name) { return std::filesystem::exists(name); }

template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
    fmt::print("{}\n", fmt::format(format, std::forward<Args>(args)...));
    expect(std::fflush(stdout) == 0);
}

/// Gives whether this is a restart.
inline sb::task<bool> begin(sb::node& self) {
    const sb::cr::start how = co_await self.cr().resume_point();
    const bool is_restart = how == sb::cr::start::restarted;
    if (self.rank() == 0) fmt::print(stderr, "{}\n", is_restart ? "restarted" : "fresh");
    co_return is_restart;
}

inline sb::task<> idle_until_stopped(sb::node& self) {
    while (!has_file("stop")) {
        co_await self.cr().quiesce_point();
        co_await sb::sleep_for(1ms);
    }
}

}  // namespace scenario
