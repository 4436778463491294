#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include <sideband/core/unpack.hpp>

namespace sideband::registry {

/// What an entry holds: a bool, an integer, a real number, a string, bytes, or anything else that
/// can be packed. Integers of every width are one type here, and so are reals.
class value {
public:
    enum class kind : std::uint8_t { boolean, integer, real, string, bytes, packed };

    // Out of line, since a variant's are slow to compile.
    value() noexcept;
    value(const value& other);
    value(value&& other) noexcept;
    value& operator=(const value& other);
    value& operator=(value&& other) noexcept;
    ~value();

    template <class T>
        requires(!std::same_as<T, value>)
    explicit(false) value(const T& given) : held_(convert(given)) {}

    [[nodiscard]] kind type() const noexcept { return static_cast<kind>(held_.index()); }

    /// Throws `wrong_type`, or `overflow` for an integer that does not fit.
    template <class T>
    [[nodiscard]] T as() const {
        if (const auto* other = std::get_if<packed>(&held_)) return unpack<T>(other->bytes);
        if constexpr (std::same_as<T, bool>) {
            return expect<bool>(kind::boolean);
        } else if constexpr (std::integral<T>) {
            const std::int64_t number = expect<std::int64_t>(kind::integer);
            if (!fits<T>(number)) does_not_fit(number);
            return static_cast<T>(number);
        } else if constexpr (std::floating_point<T>) {
            return static_cast<T>(expect<double>(kind::real));
        } else if constexpr (detail::text<T>) {
            return T(expect<std::string>(kind::string));
        } else if constexpr (std::convertible_to<const T&, bytes_view> &&
                             std::constructible_from<T, const byte_vector&>) {
            return T(expect<byte_vector>(kind::bytes));
        } else {
            mismatch(kind::packed);
        }
    }

    /// The bytes of a string, of bytes or of a packed value; none for the others.
    [[nodiscard]] bytes_view raw() const noexcept;

    bool operator==(const value& other) const;

    template <class = void>
    auto fields() {
        return std::tie(held_);
    }

private:
    using byte_vector = std::vector<std::byte>;

    struct packed {
        byte_vector bytes;
        friend bool operator==(const packed&, const packed&) = default;
    };

    using any_kind = std::variant<bool, std::int64_t, double, std::string, byte_vector, packed>;

    template <std::integral To, std::integral From>
    static constexpr bool fits(From number) noexcept {
        const auto converted = static_cast<To>(number);
        return static_cast<From>(converted) == number && (converted < To{}) == (number < From{});
    }

    template <class T>
    static any_kind convert(const T& given) {
        if constexpr (std::same_as<T, bool>) {
            return given;
        } else if constexpr (std::floating_point<T>) {
            return static_cast<double>(given);
        } else if constexpr (detail::text<T>) {
            return std::string(std::string_view(given));
        } else if constexpr (std::convertible_to<const T&, bytes_view>) {
            const bytes_view bytes = given;
            return byte_vector(bytes.begin(), bytes.end());
        } else {
            if constexpr (std::integral<T>) {
                if (fits<std::int64_t>(given)) return static_cast<std::int64_t>(given);
            }
            const buffer bytes = pack(given);
            return packed{byte_vector(bytes.begin(), bytes.end())};
        }
    }

    template <class T>
    [[nodiscard]] const T& expect(kind wanted) const {
        if (type() != wanted) mismatch(wanted);
        return *std::get_if<T>(&held_);
    }

    [[noreturn]] void mismatch(kind wanted) const;
    [[noreturn]] static void does_not_fit(std::int64_t number);

    any_kind held_;
};

/// Such as "integer".
std::string to_string(value::kind type);

/// A string as it is, a number or bool as it would be typed, and bytes in hexadecimal.
std::string to_string(const value& shown);

}  // namespace sideband::registry
