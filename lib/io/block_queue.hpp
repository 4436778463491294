#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <liburing.h>

#include <sideband/io/backend.hpp>

#include "linux_calls.hpp"

namespace sideband::io {

/// Moves a file's numbered blocks through a ring of its own, several at a time and past the page
/// cache if the file system allows. Block `n` may share its memory with block `n + depth`. With no
/// ring, each block is moved as it is started.
///
/// Going through these few buffers costs a copy that overlaps the disk's work, and in return the
/// caller's memory needs no alignment and the disk gets long runs of contiguous pages.
class block_queue {
public:
    static constexpr std::size_t block_size = std::size_t{2} << 20U;
    static constexpr std::size_t depth = 4;

    /// For the first `size` bytes of `file`. Errors begin with `attempt`.
    block_queue(int file, interest direction, std::uint64_t size, bool may_use_ring,
                std::string attempt);
    block_queue(block_queue&&) = delete;
    ~block_queue();

    [[nodiscard]] std::uint64_t count() const noexcept {
        return (size_ + block_size - 1) / block_size;
    }

    /// Waits until the block's memory is not in use, and gives as much as the block has.
    writable_bytes settle(std::uint64_t block);

    /// Its memory must have been settled. A write of the last block may run on to a whole sector.
    void start(std::uint64_t block);

private:
    struct transfer {
        std::uint64_t block = 0;
        std::size_t done = 0;
        bool is_running = false;
    };

    struct unmapper {
        std::size_t size;
        void operator()(std::byte* start) const noexcept;
    };

    /// A virtual disk fills memory up to three times more slowly while it is in the cache of a
    /// distant core. So reads go round more buffers than that holds.
    [[nodiscard]] std::size_t buffers() const noexcept {
        return direction_ == interest::read ? 4 * depth : depth;
    }

    [[nodiscard]] writable_bytes memory_of(std::uint64_t block) const noexcept;
    void submit(transfer& next);
    void take_completion();
    void move_now(transfer& next);

    /// What is left to move of it.
    [[nodiscard]] writable_bytes rest_of(const transfer& next) const noexcept;

    /// `moved` is a count of bytes, or an errno value negated.
    void record(transfer& ended, std::int64_t moved, bool was_direct);

    int file_;
    interest direction_;
    std::uint64_t size_;
    std::string attempt_;
    bool is_direct_ = false;
    std::unique_ptr<std::byte, unmapper> memory_;
    std::array<transfer, depth> transfers_{};
    std::size_t in_flight_ = 0;
    bool has_ring_ = false;
    io_uring ring_{};
};

}  // namespace sideband::io
