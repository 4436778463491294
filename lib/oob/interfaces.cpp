#include "interfaces.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <fnmatch.h>

#include <sideband/core/text.hpp>
#include <sideband/oob/allowed_interfaces.hpp>
#include <sideband/oob/contact.hpp>

namespace sideband::oob {
namespace {

using rules = setting<std::vector<std::string>>;

/// `rule` is a subnet, or a glob for the interface's name.
bool matches(const io::interface& candidate, const std::string& rule, const rules& owner) {
    const std::size_t slash = rule.find('/');
    if (slash == std::string::npos) return ::fnmatch(rule.c_str(), candidate.name.c_str(), 0) == 0;
    io::address network;
    try {
        network = io::parse_address(rule.substr(0, slash));
    } catch (const error&) {
        owner.refuse(rule, "expected a subnet such as 192.0.2.0/24");
    }
    const auto bits = detail::parse_number<int>(std::string_view(rule).substr(slash + 1));
    const int most = network.family == io::address::kind::ipv4 ? 32 : 128;
    if (!bits || *bits < 0 || *bits > most) owner.refuse(rule, "its prefix length is wrong");
    return candidate.address.is_within(network, *bits);
}

bool matches_any(const io::interface& candidate, const rules& list) {
    return std::ranges::any_of(*list, [&](auto& rule) { return matches(candidate, rule, list); });
}

}  // namespace

std::vector<io::interface> allowed_interfaces(io::backend& backend, const settings& chosen) {
    // Link-local addresses mean nothing without a zone, which differs from host to host.
    const io::address link_local = io::parse_address("fe80::");
    std::vector<io::interface> found;
    std::vector<io::interface> loopback;
    for (const io::interface& each : backend.network().interfaces()) {
        const bool is_included =
            chosen.interface_include->empty() || matches_any(each, chosen.interface_include);
        if (is_included && !each.address.is_within(link_local, 10) &&
            !matches_any(each, chosen.interface_exclude)) {
            (each.address.is_loopback() ? loopback : found).push_back(each);
        }
    }
    found.insert(found.end(), loopback.begin(), loopback.end());
    return found;
}

io::socket_options socket_options_from(const settings& chosen) noexcept {
    return {.send_buffer_bytes = *chosen.socket_send_buffer,
            .receive_buffer_bytes = *chosen.socket_receive_buffer};
}

std::vector<io::listener> listen_on(io::backend& backend, const std::vector<io::address>& addresses,
                                    const settings& chosen) {
    std::vector<io::listener> listeners;
    const auto listen = [&](const io::address& where) {
        if (listeners.size() == max_contact_addresses) return;
        listeners.emplace_back(backend, where, socket_options_from(chosen), *chosen.port_range);
    };
    for (const io::address& given : addresses) {
        if (!given.is_wildcard()) {
            listen(given);
            continue;
        }
        const std::size_t before = listeners.size();
        for (io::interface& each : allowed_interfaces(backend, chosen)) {
            if (each.address.family > given.family) continue;
            each.address.port = given.port;
            try {
                listen(each.address);
            } catch (const error& failure) {
                // An IPv6 address is listed before it has passed duplicate detection.
                if (failure.code() != std::errc::address_not_available) throw;
            }
        }
        if (listeners.size() != before) continue;
        throw error(
            errc::invalid_argument,
            fmt::format("no interface is left for {} by interface_include='{}' and "
                        "interface_exclude='{}'",
                        given, chosen.interface_include.text(), chosen.interface_exclude.text()));
    }
    return listeners;
}

}  // namespace sideband::oob
