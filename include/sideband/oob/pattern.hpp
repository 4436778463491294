#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <sideband/core/name.hpp>

namespace sideband::oob {

/// Which messages a receive accepts. One with no wildcard is also how a message is identified.
struct pattern {
    /// Which parts are wildcards: a *shape* is a set of these.
    static constexpr unsigned wild_tag = 1;
    static constexpr unsigned wild_rank = 2;
    static constexpr unsigned wild_job = 4;
    static constexpr unsigned shapes = 8;

    constexpr pattern() = default;
    constexpr pattern(name sender, tag_filter wanted) noexcept
        : from(sender),
          label(wanted.value_or(tag())),
          shape((wanted ? 0 : wild_tag) | (sender.rank == any_rank ? wild_rank : 0) |
                (sender.job == any_job ? wild_job : 0)) {}

    /// This pattern with the parts in `wider` made wildcards too.
    [[nodiscard]] constexpr pattern widened(unsigned wider) const noexcept {
        pattern result = *this;
        result.shape |= wider;
        if ((wider & wild_tag) != 0) result.label = tag();
        if ((wider & wild_rank) != 0) result.from.rank = any_rank;
        if ((wider & wild_job) != 0) result.from.job = any_job;
        return result;
    }

    /// Whether it accepts all that `other` does.
    [[nodiscard]] constexpr bool covers(const pattern& other) const noexcept {
        return from.contains(other.from) &&
               ((shape & wild_tag) != 0 || (label == other.label && (other.shape & wild_tag) == 0));
    }

    /// Consecutive tags get consecutive values, so that walking through them walks through memory.
    [[nodiscard]] constexpr std::size_t hash() const noexcept {
        constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;
        const std::uint64_t high_tag = label.value >> 8U;
        const std::uint64_t mixed = (from.bits() * golden_ratio) ^ (high_tag << 3U) ^ shape;
        return ((mixed * golden_ratio) >> 32U) + (label.value & 0xffU);
    }

    friend constexpr bool operator==(const pattern&, const pattern&) = default;

    name from;
    tag label;
    unsigned shape = 0;
};

/// Such as "from 1.* on any tag".
std::string to_string(const pattern& accepted);

}  // namespace sideband::oob
