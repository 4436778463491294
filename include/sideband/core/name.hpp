#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace sideband {

using job_id = std::uint32_t;

inline constexpr job_id any_job = 0xffff'ffff;
inline constexpr int any_rank = -1;

/// The job of the head and its daemons.
inline constexpr job_id runtime_job = 0xffff'fffe;

/// Launched jobs count up from 1. Each outside tool takes an id of its own from here up.
inline constexpr job_id first_tool_job = 0x8000'0000;

/// A process or, with a wildcard for either part, a set of them. Prints as `JOB.RANK`.
struct name {
    job_id job = 0;
    int rank = 0;

    /// Whether it has no wildcard.
    [[nodiscard]] constexpr bool is_single() const noexcept { return job != any_job && rank >= 0; }

    /// Whether `process` is this one, or in this set.
    [[nodiscard]] constexpr bool contains(name process) const noexcept {
        return (job == any_job || job == process.job) && (rank == any_rank || rank == process.rank);
    }

    [[nodiscard]] constexpr std::uint64_t bits() const noexcept {
        return (std::uint64_t{job} << 32U) | static_cast<std::uint32_t>(rank);
    }

    static constexpr name from_bits(std::uint64_t bits) noexcept {
        return {static_cast<job_id>(bits >> 32U), static_cast<int>(bits)};
    }

    friend constexpr auto operator<=>(name, name) = default;
};

inline constexpr name any_peer{any_job, any_rank};

/// Labels a message. All 32 bits are the user's.
struct tag {
    constexpr tag() = default;
    constexpr explicit tag(std::integral auto number) noexcept
        : value(static_cast<std::uint32_t>(number)) {}

    friend constexpr auto operator<=>(tag, tag) = default;

    std::uint32_t value = 0;
};

/// What a receive accepts: one tag or, when empty, any.
using tag_filter = std::optional<tag>;
inline constexpr tag_filter any_tag{};

std::string to_string(name process);
inline std::string to_string(tag label) { return std::to_string(label.value); }

/// Reads what `to_string` prints, `*` included. Throws `invalid_argument`.
name parse_name(std::string_view text);

namespace detail {

/// Gives fmt, width and alignment included, to a type that has `to_string`.
template <class T>
struct text_formatter : fmt::formatter<fmt::string_view> {
    template <class Context>
    auto format(const T& value, Context& context) const {
        return fmt::formatter<fmt::string_view>::format(to_string(value), context);
    }
};

}  // namespace detail
}  // namespace sideband

template <>
struct std::hash<sideband::name> {
    std::size_t operator()(sideband::name process) const noexcept { return process.bits(); }
};

template <>
struct std::hash<sideband::tag> {
    std::size_t operator()(sideband::tag label) const noexcept { return label.value; }
};

template <>
struct fmt::formatter<sideband::name> : sideband::detail::text_formatter<sideband::name> {};

template <>
struct fmt::formatter<sideband::tag> : sideband::detail::text_formatter<sideband::tag> {};
