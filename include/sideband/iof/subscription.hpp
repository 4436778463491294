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
    explicit subscription(std::unique_ptr<tap> opened) noexcept : tap_(std::move(opened)) {}

    /// Empty at the end: when the one job of its set has finished, or its one process has closed
    /// each stream. Cancelling loses nothing.
    task<std::optional<chunk>> next() {
        co_await refill();
        if (batch_.empty()) co_return std::nullopt;
        co_return batch_[position_++];
    }

    /// All that is waiting, valid until the next call; empty at the end.
    task<std::span<const chunk>> next_batch() {
        co_await refill();
        co_return std::span(batch_).subspan(std::exchange(position_, batch_.size()));
    }

private:
    task<> refill() {
        if (position_ != batch_.size()) co_return;
        std::vector<chunk> fetched = co_await tap_->fetch(fetched_);
        fetched_ += fetched.size();
        batch_ = std::move(fetched);
        position_ = 0;
    }

    std::unique_ptr<tap> tap_;
    std::vector<chunk> batch_;
    std::size_t position_ = 0;
    std::uint64_t fetched_ = 0;
};

}  // namespace sideband::iof
