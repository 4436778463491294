#include <algorithm>

#include <arpa/inet.h>
#include <fmt/core.h>

#include <sideband/core/error.hpp>
#include <sideband/core/text.hpp>
#include <sideband/io/address.hpp>

namespace sideband::io {
namespace {

constexpr std::string_view unix_prefix = "unix:";

/// Gives the host part, and leaves what follows it in `text`.
std::string_view take_host(std::string_view& text) {
    std::string_view host = text;
    if (const std::size_t end = text.find(']'); text.starts_with('[') && end != text.npos) {
        host = text.substr(1, end - 1);
        text.remove_prefix(end + 1);
        return host;
    }
    if (std::ranges::count(text, ':') == 1) host = text.substr(0, text.find(':'));
    text.remove_prefix(host.size());
    return host;
}

}  // namespace

bool address::is_loopback() const noexcept {
    constexpr decltype(host) ipv6_loopback{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
    return family == kind::ipv4 ? host[0] == 127 : family == kind::ipv6 && host == ipv6_loopback;
}

bool address::is_within(const address& network, int bits) const noexcept {
    if (family != network.family) return false;
    for (std::size_t i = 0; bits > 0 && i < host.size(); ++i, bits -= 8) {
        if (((host[i] ^ network.host[i]) >> std::max(8 - bits, 0)) != 0) return false;
    }
    return true;
}

address unix_address(std::string path) {
    return {.family = address::kind::unix_path, .path = std::move(path)};
}

address parse_address(std::string_view text) {
    if (text.starts_with(unix_prefix) && text.size() > unix_prefix.size()) {
        return unix_address(std::string(text.substr(unix_prefix.size())));
    }
    const auto refuse = [text](std::string_view why) {
        return error(errc::invalid_argument, fmt::format("'{}' is not an address: {}", text, why));
    };
    std::string_view rest = detail::trim(text);
    std::string host(take_host(rest));
    if (host == "localhost") host = "127.0.0.1";

    address parsed;
    const bool ipv6 = host.find(':') != std::string::npos;
    if (ipv6) parsed.family = address::kind::ipv6;
    if (host.find('\0') != std::string::npos ||
        ::inet_pton(ipv6 ? AF_INET6 : AF_INET, host.c_str(), parsed.host.data()) != 1) {
        throw refuse("expected a numeric host, as in 192.0.2.1:4000 or [2001:db8::1]:4000");
    }
    if (rest.empty()) return parsed;
    const auto port = detail::parse_number<std::uint16_t>(rest.substr(1));
    if (rest[0] != ':' || !port) throw refuse("the port must be a number up to 65535");
    parsed.port = *port;
    return parsed;
}

std::string to_string(const address& where) {
    if (!where.is_ip()) return std::string(unix_prefix) + where.path;
    const bool ipv6 = where.family == address::kind::ipv6;
    std::array<char, INET6_ADDRSTRLEN> host{};
    ::inet_ntop(ipv6 ? AF_INET6 : AF_INET, where.host.data(), host.data(), host.size());
    return ipv6 ? fmt::format("[{}]:{}", host.data(), where.port)
                : fmt::format("{}:{}", host.data(), where.port);
}

}  // namespace sideband::io
