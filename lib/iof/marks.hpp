#pragma once

#include <cstdint>
#include <optional>

#include <sideband/iof/chunk.hpp>

namespace sideband::iof {

/// The bytes that one process has written to its standard output and error.
struct output_mark {
    std::uint64_t out = 0;
    std::uint64_t err = 0;
};

/// To those who record output: with a mark, to go on from there after a restart; with none, to make
/// their files durable.
struct record_notice {
    std::optional<output_mark> rewind_to;
    bool had_finished = false;  ///< If so, its files are complete at that mark.
};

/// Only the hub sends on it, and each chunk is a packed notice.
inline constexpr stream notice_stream{0xffff'ffff};

}  // namespace sideband::iof
