#pragma once

#include <bit>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

#include <sideband/core/buffer.hpp>
#include <sideband/core/fields.hpp>
#include <sideband/core/name.hpp>

/// What `pack` and `unpack` agree on; docs/wire-format.md has the layout.
namespace sideband::detail {

/// The byte that precedes each packed value.
enum class packed_type : std::uint8_t {
    boolean = 1,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
    float32,
    float64,
    string,
    bytes,
    name,
    numbers,
    list,
    map,
    optional,
    record,
    variant,
};

inline constexpr int max_pack_depth = 200;

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class T>
concept number = (std::integral<T> || std::floating_point<T>) && !std::same_as<T, bool> &&
                 sizeof(T) <= sizeof(std::uint64_t);

template <class T>
concept text = std::convertible_to<const T&, std::string_view>;

template <class T>
concept container = !lists_fields<T> && requires(const T& items) {
    std::begin(items);
    std::end(items);
};

template <container T>
using element_of = std::remove_cvref_t<decltype(*std::begin(std::declval<const T&>()))>;

template <class T>
concept contiguous = requires(const T& items) { std::data(items); };

template <class T>
concept keyed = requires { typename T::mapped_type; };

template <class T>
concept tuple_like = is_instance<T, std::tuple> || is_instance<T, std::pair>;

template <class T>
concept user_struct = lists_fields<T> || std::is_aggregate_v<T>;

/// Empty unless both count in integers, and `To` can hold just that much time.
template <class To, class From>
constexpr std::optional<To> exact_duration(From given) noexcept {
    if constexpr (std::integral<typename From::rep> && std::integral<typename To::rep>) {
        using factor = std::ratio_divide<typename From::period, typename To::period>;
        typename To::rep count{};
        if (given.count() % factor::den == 0 &&
            !__builtin_mul_overflow(given.count() / factor::den, factor::num, &count)) {
            return To(count);
        }
    }
    return std::nullopt;
}

/// How a duration packs if it is not a whole number of nanoseconds that fits 64 bits: its count,
/// and the fraction of a second that it counts in.
template <class Duration>
using duration_record = std::tuple<typename Duration::rep, std::int64_t, std::int64_t>;

template <number T>
consteval packed_type number_type() {
    if (std::floating_point<T>) return sizeof(T) == 4 ? packed_type::float32 : packed_type::float64;
    // Plain char is signed on some hosts only, and must read the same on all.
    const bool is_signed = std::is_signed_v<T> && !std::same_as<T, char>;
    const packed_type narrowest = is_signed ? packed_type::int8 : packed_type::uint8;
    return static_cast<packed_type>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
}

template <container T>
consteval packed_type container_type() {
    if (keyed<T>) return packed_type::map;
    if (std::same_as<element_of<T>, std::byte>) return packed_type::bytes;
    return number<element_of<T>> ? packed_type::numbers : packed_type::list;
}

}  // namespace sideband::detail
