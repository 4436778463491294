#pragma once

#include <array>
#include <cstddef>

#include <sideband/core/buffer.hpp>
#include <sideband/core/time.hpp>

namespace sideband::oob::ring {

class clock {
public:
    virtual time_point now() noexcept = 0;

protected:
    ~clock() = default;
};

/// Copies bytes into a ring, through the cache or past it, whichever it has lately timed as faster.
///
/// A store through the cache must first take the line from the reader, who had it a lap ago. That
/// is free for some pairs of cores and ten times slower than main memory for others, and a process
/// can be moved at any time.
class copier {
public:
    /// Shorter copies always go through the cache.
    static constexpr std::size_t long_copy = 2048;

    explicit copier(clock& timer) noexcept : clock_(&timer) {}

    /// A release store that follows it orders all of the copy. Gives its end.
    std::byte* copy(std::byte* to, bytes_view from) noexcept {
        return from.size() < long_copy ? detail::copy_bytes(to, from) : copy_long(to, from);
    }

    [[nodiscard]] bool bypasses_cache() const noexcept { return bypasses_; }

    /// What it has learnt may no longer hold.
    void doubt() noexcept {
        count_ = 0;
        period_ = shortest_period;
    }

private:
    /// Each period starts with this many timed copies each way.
    static constexpr unsigned trials = 5;
    static constexpr unsigned shortest_period = 32;
    static constexpr unsigned longest_period = 2048;

    std::byte* copy_long(std::byte* to, bytes_view from) noexcept;
    void judge() noexcept;

    clock* clock_;
    std::array<float, std::size_t{2} * trials>
        costs_{};  ///< For a byte: through the cache, and past it.
    unsigned count_ = 0;
    unsigned period_ = shortest_period;
    bool bypasses_ = false;
};

}  // namespace sideband::oob::ring
