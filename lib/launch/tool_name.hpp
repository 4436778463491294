#pragma once

#include <array>
#include <cstdint>

#include <sideband/io/backend.hpp>

namespace sideband::launch {

/// For a process that is in no job. It is random, so that such processes need not agree on names.
inline name make_tool_name(io::backend& backend) noexcept {
    std::array<std::uint32_t, 2> bits{};
    backend.randomize(std::as_writable_bytes(std::span(bits)));
    return {first_tool_job | (bits[0] >> 2U), static_cast<int>(bits[1] >> 1U)};
}

}  // namespace sideband::launch
