#include <csignal>
#include <cstring>

#include <fmt/format.h>
#include <strings.h>

#include <sideband/io/signals.hpp>

namespace sideband::io {

std::string signal_name(int number) {
    const char* const abbreviation = ::sigabbrev_np(number);
    return abbreviation != nullptr ? fmt::format("SIG{}", abbreviation)
                                   : fmt::format("SIG{}", number);
}

int parse_signal(std::string_view text) {
    const std::string given(text);
    for (int number = 1; number < NSIG; ++number) {
        const std::string full = signal_name(number);
        if (given == std::to_string(number) || ::strcasecmp(given.c_str(), full.c_str()) == 0 ||
            ::strcasecmp(given.c_str(), full.substr(3).c_str()) == 0) {
            return number;
        }
    }
    throw error(
        errc::invalid_argument,
        fmt::format("'{}' is not a signal: expected a name such as TERM, or a number", text));
}

}  // namespace sideband::io
