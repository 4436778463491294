#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/error.hpp>

namespace sideband::launch {

[[noreturn]] void refuse_hosts(const std::string& reason, errc code = errc::invalid_argument);

/// Calls `parse`, and puts `where` in front of the text of its error.
template <class Parse>
auto parse_at(std::string_view where, Parse parse) {
    try {
        return parse();
    } catch (const error& failure) {
        throw error(failure.code(), std::string(where) + ": " + failure.what());
    }
}

/// `text` in quotes for an error: cut short, and with bytes that might not show spelled out.
std::string excerpt(std::string_view text);

/// The number, from 1 to `most`, that `text` spells. `what` names it in the error.
int parse_count(std::string_view text, std::string_view what, int most);

/// The trimmed pieces between commas that are outside brackets, without the empty ones.
std::vector<std::string_view> split_hosts(std::string_view list);

/// The names that `r[0-1]n[01-03,7]` stands for, in order.
std::vector<std::string> expand_hosts(std::string_view pattern);

/// Gives the address back once it is found to be one. It may have a `%zone`.
std::string checked_ipv6(std::string_view literal);

std::string checked_user(std::string_view user);

}  // namespace sideband::launch
