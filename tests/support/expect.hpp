#pragma once

#include <chrono>
#include <source_location>
#include <string_view>
#include <system_error>
#include <utility>

#include <sideband/core/operation.hpp>
#include <sideband/io/timers.hpp>

#include "support/catch.hpp"

namespace sb = sideband;

/// Checks that can wrap an await, which GCC 12 does not allow Catch2's macros to do.
namespace test {

/// Checks that there is a `failure`, with `code`, whose text has `words`. Gives a copy of it.
sb::error check_failure(const sb::error* failure, std::error_code code, std::string_view words,
                        std::source_location where);

template <sb::work Work>
sb::task<sb::error> fails(Work&& work, std::error_code code, std::string_view words = {},
                          std::source_location where = std::source_location::current()) {
    const auto outcome = co_await sb::as_result(std::forward<Work>(work));
    co_return check_failure(outcome ? nullptr : &outcome.error(), code, words, where);
}

template <class Call>
sb::error throws(Call call, std::error_code code, std::string_view words = {},
                 std::source_location where = std::source_location::current()) {
    try {
        static_cast<void>(call());
    } catch (const sb::error& failure) {
        return check_failure(&failure, code, words, where);
    }
    return check_failure(nullptr, code, words, where);
}

inline bool mentions(std::string_view text, std::string_view words) {
    return text.find(words) != std::string_view::npos;
}

template <class Condition>
sb::task<> until(Condition holds) {
    while (!holds()) co_await sb::sleep_for(std::chrono::microseconds(20));
}

/// Runs `body`, and turns an endless wait into a failure.
void run(sb::io::loop& loop, sb::task<> body);

}  // namespace test
