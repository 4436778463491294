#pragma once

#include <cstddef>
#include <cstdlib>
#include <tuple>
#include <type_traits>

namespace sideband::detail {

inline constexpr std::size_t max_aggregate_fields = 12;

/// In our own headers `fields` is a template, so that a program which packs none of those types
/// does not compile their tuples.
template <class T>
concept lists_fields = requires(T& object) { object.fields(); };

/// Initialises any member, so that the members of an aggregate can be counted. Its qualifiers
/// keep it from tying with a member's own converting constructor.
struct any_field {
    template <class T>
    explicit(false) operator T() const&& {
        std::abort();  // Never called, but Clang wants a body when `T` has no linkage.
    }
};

template <class T, class... Fields>
consteval std::size_t count_fields() {
    if constexpr (requires { T{Fields{}..., any_field{}}; }) {
        return count_fields<T, Fields..., any_field>();
    } else {
        return sizeof...(Fields);
    }
}

/// A tuple of references to the members of `object`: those that its `fields()` ties or, for a plain
/// aggregate, all of them.
template <class T>
auto tie_fields(T& object) {
    if constexpr (lists_fields<T>) {
        return object.fields();
    } else {
        constexpr std::size_t count = count_fields<T>();
        static_assert(
            count <= max_aggregate_fields && (count != 0 || std::is_empty_v<T>),
            "its members cannot be found unaided: add auto fields() { return std::tie(...); }");
// Structured bindings cannot be variadic, so each count needs a case of its own.
#define SIDEBAND_TIE(number, ...)      \
    if constexpr (count == (number)) { \
        auto& [__VA_ARGS__] = object;  \
        return std::tie(__VA_ARGS__);  \
    }
        if constexpr (count == 0) return std::tuple<>();
        SIDEBAND_TIE(1, a)
        SIDEBAND_TIE(2, a, b)
        SIDEBAND_TIE(3, a, b, c)
        SIDEBAND_TIE(4, a, b, c, d)
        SIDEBAND_TIE(5, a, b, c, d, e)
        SIDEBAND_TIE(6, a, b, c, d, e, f)
        SIDEBAND_TIE(7, a, b, c, d, e, f, g)
        SIDEBAND_TIE(8, a, b, c, d, e, f, g, h)
        SIDEBAND_TIE(9, a, b, c, d, e, f, g, h, i)
        SIDEBAND_TIE(10, a, b, c, d, e, f, g, h, i, j)
        SIDEBAND_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
        SIDEBAND_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
#undef SIDEBAND_TIE
    }
}

}  // namespace sideband::detail
