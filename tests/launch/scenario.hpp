#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

/// One program holds the scenarios that the Python tests run. A miss throws, which gives status 1.
namespace scenario {

namespace sb = sideband;
using namespace std::chrono_literals;

inline void expect(bool holds, int line = __builtin_LINE()) {
    if (!holds) throw std::logic_error(fmt::format("a check failed at line {}", line));
}

inline void expect_text(std::string_view got, std::string_view wanted,
                        int line = __builtin_LINE()) {
    if (got != wanted)
        throw std::logic_error(fmt::format("line {}: {:?} is not {:?}", line, got, wanted));
}

/// That it failed with `code`, and that its message has `words` in it.
template <class T, class Code>
void expect_error(const sb::result<T>& outcome, Code code, std::string_view words = "",
                  int line = __builtin_LINE()) {
    const std::string_view message = outcome ? "it succeeded" : outcome.error().what();
    if (outcome.code() != code || message.find(words) == std::string_view::npos)
        throw std::logic_error(fmt::format("line {}: not the error expected: {}", line, message));
}

std::size_t heap_bytes();

/// Runs one that needs only a launcher, whichever process that belongs to.
sb::task<> use_launcher(sb::launcher& launcher, std::string_view name);

/// Runs one of request and reply, between endpoints of this process.
sb::task<> use_rpc(sb::io::loop& loop, std::string_view name);

}  // namespace scenario
