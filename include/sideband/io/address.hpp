#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <sideband/core/name.hpp>

namespace sideband::io {

/// Where a stream socket listens. As text: `192.0.2.1:80`, `[2001:db8::1]:80` or `unix:/a/path`.
/// A path that starts with `@` is no file, but a name within the network namespace.
struct address {
    enum class kind : std::uint8_t { ipv4, ipv6, unix_path };

    kind family = kind::ipv4;
    std::array<std::uint8_t, 16> host{};  ///< Network order; IPv4 uses the first four.
    std::uint16_t port = 0;
    std::string path;

    [[nodiscard]] bool is_ip() const noexcept { return family != kind::unix_path; }
    [[nodiscard]] bool is_loopback() const noexcept;

    /// `0.0.0.0` or `::`, which stand for all of a host's interfaces.
    [[nodiscard]] bool is_wildcard() const noexcept { return is_ip() && host == decltype(host){}; }

    /// Whether its first `bits` bits are those of `network`.
    [[nodiscard]] bool is_within(const address& network, int bits) const noexcept;

    friend bool operator==(const address&, const address&) = default;
};

address unix_address(std::string path);

/// The port may be left out, and is then 0. `localhost` means 127.0.0.1; no other name is looked
/// up. Throws `invalid_argument`.
address parse_address(std::string_view text);

std::string to_string(const address& where);

}  // namespace sideband::io

template <>
struct fmt::formatter<sideband::io::address>
    : sideband::detail::text_formatter<sideband::io::address> {};
