#pragma once

#include <map>
#include <string_view>

#include "launch/scenario.hpp"

namespace scenario {

/// That `act` throws `code`, with `words` in its message.
template <class Act>
void expect_throw(Act act, sb::errc code, std::string_view words = "",
                  int line = __builtin_LINE()) {
    sb::result<> outcome;
    try {
        act();
    } catch (const sb::error& failure) {
        outcome = failure;
    }
    expect_error(outcome, code, words, line);
}

/// Gives the exit status.
inline int run_named(std::string_view name, const std::map<std::string_view, void (*)()>& all) {
    try {
        all.at(name)();
        return 0;
    } catch (const std::exception& failure) {
        fmt::print(stderr, "{}\n", failure.what());
        return 1;
    }
}

}  // namespace scenario
