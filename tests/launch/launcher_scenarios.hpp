#pragma once

#include "scenario.hpp"

/// What the scenarios of `use_launcher` share.
namespace scenario {

using launcher_catalogue = std::map<std::string_view, sb::task<> (*)(sb::launcher&)>;

launcher_catalogue stream_scenarios();

inline sb::program shell(std::string_view script, int count = 1) {
    return sb::program("sh", "-c", script).set_count(count);
}

inline sb::program sleeper(int count = 1) { return sb::program("sleep", "600").set_count(count); }

}  // namespace scenario
