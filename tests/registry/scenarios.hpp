#pragma once

#include <string_view>

#include <unistd.h>

#include "launch/scenario.hpp"

namespace scenario {

namespace reg = sb::registry;

/// Runs one of the modex or the collectives.
sb::task<> use_exchange(sb::node& self, std::string_view name);

template <sb::work Work>
sb::task<> fails(Work&& work, sb::errc code, std::string_view words = "",
                 int line = __builtin_LINE()) {
    const auto outcome = co_await sb::as_result(std::forward<Work>(work));
    expect_error(outcome, code, words, line);
}

template <class Call>
void throws(Call call, sb::errc code, std::string_view words, int line = __builtin_LINE()) {
    sb::result<> outcome;
    try {
        static_cast<void>(call());
    } catch (const sb::error& failure) {
        outcome = failure;
    }
    expect_error(outcome, code, words, line);
}

/// This program again, as another job.
inline sb::program child_program(std::string_view name) {
    return sb::program(fmt::format("/proc/{}/exe", ::getpid()), name);
}

}  // namespace scenario
