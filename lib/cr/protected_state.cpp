#include "protected_state.hpp"

#include <cstdlib>

#include <cxxabi.h>
#include <fmt/format.h>

namespace sideband::cr {
namespace {

/// The first sections. The protected objects follow, each under its key.
constexpr std::string_view messages_section = "messages";
constexpr std::string_view departures_section = "departures";
constexpr std::size_t own_sections = 2;

error misfit(const std::string& key, std::string_view how) {
    return {errc::wrong_type, fmt::format("the protected object '{}' {}", key, how)};
}

}  // namespace

std::string plain_name(const std::type_info& type) {
    const std::unique_ptr<char, void (*)(void*)> demangled(
        abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
    const std::string_view full = demangled ? demangled.get() : type.name();
    std::size_t begin = 0;
    int depth = 0;
    for (std::size_t at = 0; at < full.size(); ++at) {
        if (full[at] == '<' || full[at] == '(') ++depth;
        if (full[at] == '>' || full[at] == ')') --depth;
        if (full[at] == ':' && depth == 0) begin = at + 1;
    }
    return std::string(full.substr(begin));
}

void protected_state::add(std::string key, std::unique_ptr<protected_object> object) {
    if (objects_.contains(key))
        throw error(errc::invalid_argument, fmt::format("'{}' is protected already", key));
    objects_.emplace(std::move(key), std::move(object));
}

std::vector<section> protected_state::capture(scratch& made) {
    const buffer& messages = made.emplace_back(self_->station().mailbox().save_unreceived());
    const buffer& departures = made.emplace_back(pack(self_->station().roster().save_given_out()));
    std::vector<section> sections{{std::string(messages_section), "", messages.bytes()},
                                  {std::string(departures_section), "", departures.bytes()}};
    for (const auto& [key, object] : objects_)
        sections.push_back({key, object->type(), object->save(made.emplace_back())});
    return sections;
}

void protected_state::check_keys(std::span<const section_heading> saved) const {
    if (saved.size() < own_sections || saved[0].name != messages_section ||
        saved[1].name != departures_section)
        throw error(errc::wrong_type, "the snapshot does not hold a rank's state");
    std::map<std::string_view, std::string_view> types;
    for (const section_heading& each : saved.subspan(own_sections)) {
        if (!objects_.contains(each.name))
            throw misfit(each.name, "is in the snapshot, but this program does not protect it");
        types[each.name] = each.type;
    }
    for (const auto& [key, object] : objects_) {
        if (!types.contains(key)) throw misfit(key, "is not in the snapshot");
        if (types[key] != object->type()) {
            throw misfit(key, fmt::format("is of type {} in the snapshot, but of type {} here",
                                          types[key], object->type()));
        }
    }
}

std::vector<writable_bytes> protected_state::make_room(std::span<const section_heading> saved,
                                                       scratch& spare) {
    check_keys(saved);
    std::vector<writable_bytes> rooms{spare.emplace_back(saved[0].size).bytes(),
                                      spare.emplace_back(saved[1].size).bytes()};
    for (const section_heading& each : saved.subspan(own_sections)) {
        rooms.push_back(objects_.at(each.name)->make_room(each.size, spare.emplace_back()));
        if (rooms.back().size() == each.size) continue;
        throw misfit(each.name, fmt::format("has {} bytes in the snapshot, but {} here", each.size,
                                            rooms.back().size()));
    }
    return rooms;
}

void protected_state::adopt(std::span<const section_heading> saved,
                            std::span<const writable_bytes> rooms) {
    for (std::size_t i = own_sections; i < saved.size(); ++i) {
        try {
            objects_.at(saved[i].name)->adopt(rooms[i]);
        } catch (const error& problem) {
            throw misfit(saved[i].name, fmt::format("has changed its type: {}", problem.what()));
        }
    }
    self_->station().mailbox().restore_unreceived(rooms[0]);
    self_->station().roster().restore_given_out(unpack<std::vector<int>>(rooms[1]));
}

}  // namespace sideband::cr
