#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sideband/registry/entry.hpp>

namespace sideband::registry {

bytes_view value::raw() const noexcept {
    if (const auto* text = std::get_if<std::string>(&held_)) return to_bytes(*text);
    if (const auto* bytes = std::get_if<byte_vector>(&held_)) return *bytes;
    if (const auto* other = std::get_if<packed>(&held_)) return other->bytes;
    return {};
}

void value::mismatch(kind wanted) const {
    throw error(errc::wrong_type, fmt::format("the value's type is {}, not {}", to_string(type()),
                                              to_string(wanted)));
}

void value::does_not_fit(std::int64_t number) {
    throw error(errc::overflow, fmt::format("{} does not fit the type that was asked for", number));
}

std::string to_string(value::kind type) {
    constexpr std::array names{"bool", "integer", "real", "string", "bytes", "packed"};
    return names.at(static_cast<std::size_t>(type));
}

std::string to_string(const value& shown) {
    switch (shown.type()) {
    case value::kind::boolean: return fmt::to_string(shown.as<bool>());
    case value::kind::integer: return fmt::to_string(shown.as<std::int64_t>());
    case value::kind::real: return fmt::to_string(shown.as<double>());
    case value::kind::string: return shown.as<std::string>();
    default: return fmt::format("{:02x}", fmt::join(shown.raw(), ""));
    }
}

std::string to_string(const tokens& container) {
    return fmt::format("{{{}}}", fmt::join(container.words(), ", "));
}

std::string to_string(event::kind what) {
    constexpr std::array names{"existing", "added", "changed", "erased"};
    return names.at(static_cast<std::size_t>(what));
}

bool query::selects(const tokens& container) const noexcept {
    const auto has = [&](const std::string& word) {
        return std::ranges::binary_search(container.words(), word);
    };
    if (how_ == match::exactly) return container == wanted_;
    return how_ == match::all ? std::ranges::all_of(wanted_.words(), has)
                              : std::ranges::any_of(wanted_.words(), has);
}

}  // namespace sideband::registry
