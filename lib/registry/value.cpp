#include <array>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fmt/std.h>

#include <sideband/registry/value.hpp>

namespace sideband::registry {

value::value() noexcept = default;
value::value(const value& other) = default;
value::value(value&& other) noexcept = default;
value& value::operator=(const value& other) = default;
value& value::operator=(value&& other) noexcept = default;
value::~value() = default;

/// NaN equals itself, or `compare_and_swap` could never replace one.
bool value::operator==(const value& other) const {
    const auto is_nan = [](const any_kind& held) {
        const auto* real = std::get_if<double>(&held);
        return real != nullptr && std::isnan(*real);
    };
    return held_ == other.held_ || (is_nan(held_) && is_nan(other.held_));
}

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

}  // namespace sideband::registry
