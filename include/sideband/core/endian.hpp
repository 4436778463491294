#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>

/// Numbers on the wire are little-endian, whatever the host.
namespace sideband::detail {

inline constexpr bool host_is_little_endian = std::endian::native == std::endian::little;

template <class Number>
std::byte* store_little(std::byte* to, Number value) noexcept {
    std::memcpy(to, &value, sizeof value);
    if constexpr (!host_is_little_endian) std::reverse(to, to + sizeof value);
    return to + sizeof value;
}

template <class Number>
Number load_little(const std::byte* from) noexcept {
    std::array<std::byte, sizeof(Number)> bytes;
    std::memcpy(bytes.data(), from, bytes.size());
    if constexpr (!host_is_little_endian) std::reverse(bytes.begin(), bytes.end());
    return std::bit_cast<Number>(bytes);
}

}  // namespace sideband::detail
