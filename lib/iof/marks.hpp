#pragma once

#include <cstdint>

#include <sideband/iof/chunk.hpp>

namespace sideband::iof {

/// The bytes that one process has written to its standard output and error.
struct output_mark {
    std::uint64_t out = 0;
    std::uint64_t err = 0;
};

/// Each chunk of it is a packed mark, from which its source's output goes on after a restart.
inline constexpr stream rewind_stream{0xffff'ffff};

}  // namespace sideband::iof
