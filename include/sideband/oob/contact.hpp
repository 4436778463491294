#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/name.hpp>
#include <sideband/io/address.hpp>

namespace sideband {

/// How to reach a process. It holds no secret. As text: `1.0@192.0.2.1:4000,[2001:db8::1]:4000`.
struct contact {
    name who;
    std::vector<io::address> addresses;

    friend bool operator==(const contact&, const contact&) = default;
};

inline constexpr std::size_t max_contact_addresses = 64;

std::string to_string(const contact& peer);

/// Reads what `to_string` prints; blanks around its parts do not matter. Throws `invalid_argument`.
contact parse_contact(std::string_view text);

/// Reads addresses separated by commas. A comma inside a path is written twice.
std::vector<io::address> parse_addresses(std::string_view text);

}  // namespace sideband

template <>
struct fmt::formatter<sideband::contact> : sideband::detail::text_formatter<sideband::contact> {};
