#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <sideband/iof/hub.hpp>

namespace sideband::iof {

/// A stream of chunks, which lasts until it is dropped. While it is not read, its sources wait.
class subscription {
public:
    /// \private
    explicit subscription(std::unique_ptr<tap> opened) : tap_(std::move(opened)) {}

    /// Empty at the end: when the one job of its set has finished, or its one process has closed
    /// each stream. Cancelling loses nothing. Of several tasks, one gets each chunk.
    task<std::optional<chunk>> next();

    /// All that is waiting, valid until the next call; empty at the end.
    task<std::span<const chunk>> next_batch();

private:
    task<> refill();

    std::unique_ptr<tap> tap_;
    std::vector<chunk> batch_;
    std::size_t position_ = 0;
    std::uint64_t fetched_ = 0;
};

}  // namespace sideband::iof
