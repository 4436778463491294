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
};

/// Each chunk that the hub sends on it is a packed notice. One that it gets says why a record's
/// files could not be made durable.
inline constexpr stream notice_stream{0xffff'ffff};

}  // namespace sideband::iof
