#include <sideband/oob/contact.hpp>

#include "target.hpp"

namespace fuzz {
namespace {

bool run_contacts(std::string_view input) {
    if (const auto who = unless_refused([&] { return sb::parse_name(input); }))
        invariant(sb::parse_name(to_string(*who)) == *who, "a name reads back");
    if (const auto where = unless_refused([&] { return sb::io::parse_address(input); }))
        invariant(sb::io::parse_address(to_string(*where)) == *where, "an address reads back");

    const auto peer = unless_refused([&] { return sb::parse_contact(input); });
    if (!peer) return false;
    invariant(peer->who.is_single(), "a contact is of one process");
    invariant(peer->addresses.size() <= sb::max_contact_addresses, "addresses are limited");
    invariant(sb::parse_contact(to_string(*peer)) == *peer, "a contact reads back");
    return true;
}

texts contact_seeds() {
    const sb::contact everywhere{
        {sb::runtime_job, 7},
        {sb::io::parse_address("192.0.2.1:4000"), sb::io::unix_address("/run/a,b"),
         sb::io::parse_address("[2001:db8::1]:65535")}};
    return {to_string(everywhere), "1.0@", " 2.3 @ localhost:1 , [::ffff:192.0.2.1]:2"};
}

}  // namespace

target contacts_target() {
    return {"contacts", run_contacts, contact_seeds, {"unix:", ",,", "[::1]", "runtime.", "*"}};
}

}  // namespace fuzz
