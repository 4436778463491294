#include <fmt/core.h>

#include <sideband/core/error.hpp>
#include <sideband/core/text.hpp>
#include <sideband/oob/contact.hpp>

namespace sideband {

std::string to_string(const contact& peer) {
    std::string text = to_string(peer.who) + '@';
    for (const io::address& each : peer.addresses) {
        if (&each != peer.addresses.data()) text += ',';
        for (const char letter : to_string(each)) text.append(letter == ',' ? 2 : 1, letter);
    }
    return text;
}

std::vector<io::address> parse_addresses(std::string_view text) {
    std::vector<io::address> addresses;
    std::string item;
    for (std::size_t at = 0; at <= text.size(); ++at) {
        const bool doubled = text.substr(at).starts_with(",,");
        if (doubled || (at < text.size() && text[at] != ',')) {
            item += text[doubled ? at++ : at];
            continue;
        }
        if (!detail::trim(item).empty()) addresses.push_back(io::parse_address(detail::trim(item)));
        item.clear();
        if (addresses.size() > max_contact_addresses) {
            throw error(errc::limit_exceeded,
                        fmt::format("a contact has at most {} addresses", max_contact_addresses));
        }
    }
    return addresses;
}

contact parse_contact(std::string_view text) {
    const auto refuse = [text](std::string_view why) {
        return error(errc::invalid_argument,
                     fmt::format("'{}' is not a contact: {}", detail::trim(text), why));
    };
    const std::size_t at = text.find('@');
    if (at == std::string_view::npos) {
        throw refuse("expected NAME@ADDRESS,..., such as 1.0@192.0.2.1:4000");
    }
    contact parsed;
    parsed.who = parse_name(detail::trim(text.substr(0, at)));
    parsed.addresses = parse_addresses(text.substr(at + 1));
    if (!parsed.who.is_single()) throw refuse("its name has a wildcard");
    for (const io::address& each : parsed.addresses) {
        if (each.is_ip() && each.port == 0) throw refuse(fmt::format("{} needs a port", each));
    }
    return parsed;
}

}  // namespace sideband
