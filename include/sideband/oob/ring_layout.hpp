#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

/// The memory that two processes share: a ring each way, with one writer and one reader.
///
/// A ring is a chain of *records*, each a header and some bytes of the stream. The reader polls the
/// place of the next header, so a small message reaches it in a single cache line. A record can
/// also be a *jump* to another place, by which the writer wraps around and changes the ring's size
/// without asking the reader.
///
/// Why the memory orders are enough:
/// - A header is stored with release after its bytes, and loaded with acquire before them.
/// - `consumed` is stored with release after the bytes have been read, and loaded with acquire
///   before they are overwritten.
/// - To sleep, a side stores its `dozes` flag and then loads the other's counter. The other stores
///   that counter and then loads the flag. All four are sequentially consistent, so they have one
///   order, in which at least one load follows the store that it looks for: either the sleeper
///   sees the news, or the other sees the flag and wakes it.
/// - Relaxed loads of a flag only wake a sleeper sooner than those four would.
///
/// Neither side trusts what it loads: any value keeps it within the memory.
namespace sideband::oob::ring {

inline constexpr std::uint32_t line = 64;

/// Starts to fetch the cache lines of `size` bytes.
inline void prefetch(const void* start, std::size_t size) noexcept {
    for (std::size_t at = 0; at < size; at += line)
        __builtin_prefetch(static_cast<const std::byte*>(start) + at);
    // GCC 12 removes the calls of a function that has no other effect.
    std::atomic_signal_fence(std::memory_order_seq_cst);
}

/// Serial numbers are odd, so that a zero is never a header.
inline constexpr std::uint32_t first_serial = 1;
inline constexpr std::uint32_t serial_step = 2;

/// A serial number, and with it a record's length, a jump's target or a reader's place.
struct stamp {
    static constexpr std::uint32_t jump = 1U << 31U;

    std::uint32_t serial;
    std::uint32_t value;

    [[nodiscard]] constexpr std::uint64_t bits() const noexcept {
        return (std::uint64_t{serial} << 32U) | value;
    }
    static constexpr stamp from_bits(std::uint64_t bits) noexcept {
        return {static_cast<std::uint32_t>(bits >> 32U), static_cast<std::uint32_t>(bits)};
    }
};

inline constexpr std::uint32_t header_size = sizeof(std::uint64_t);

inline std::atomic_ref<std::uint64_t> header_at(std::byte* place) noexcept {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(place));
}

constexpr std::uint32_t round_up_to_line(std::uint32_t offset) noexcept {
    return (offset + line - 1) & ~(line - 1);
}

constexpr bool precedes(std::uint32_t serial, std::uint32_t other) noexcept {
    return static_cast<std::int32_t>(serial - other) < 0;
}

/// One side's wish to be woken. Every value but one is that wish, so garbage cannot lose it.
class doze_flag {
public:
    void raise() noexcept { state_.store(0); }
    void lower() noexcept {
        // A store would take the line from the other side, which reads it with each message.
        if (state_.load(std::memory_order_relaxed) != lowered)
            state_.store(lowered, std::memory_order_relaxed);
    }

    /// True for the caller that must do the waking.
    bool take(std::memory_order order) noexcept {
        return state_.load(order) != lowered && state_.exchange(lowered) != lowered;
    }

private:
    static constexpr std::uint32_t lowered = 0x5eed'a11e;

    std::atomic<std::uint32_t> state_;
};

/// Each side has a cache line that it uses with every record, and that the other seldom touches.
struct control {
    alignas(line) std::atomic<std::uint32_t> published;  ///< The writer's next serial number.
    doze_flag reader_dozes;
    std::atomic<std::uint64_t> takes_over_at;  ///< 1 + the bytes of the stream that precede it.

    alignas(line) std::atomic<std::uint64_t> consumed;  ///< The stamp of the reader's place.
    doze_flag writer_dozes;
};

static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "a lock would not be shared");

/// Which of the two rings: that which the memory's maker writes, or that which it reads.
enum class direction : std::uint8_t { from_maker, to_maker };

/// The part of the memory that a ring goes round in, at one of its sizes.
struct zone {
    std::uint32_t begin;
    std::uint32_t end;

    [[nodiscard]] constexpr std::uint32_t size() const noexcept { return end - begin; }
};

/// At the smallest, both rings and their controls share one page. The largest is larger than a
/// core's own cache, since reading from the cache that cores share is the faster by far.
inline constexpr std::array<std::uint32_t, 4> zone_sizes{2048 - sizeof(control), 32U << 10U,
                                                         256U << 10U, 2U << 20U};
inline constexpr std::size_t levels = zone_sizes.size();

constexpr zone zone_of(direction way, std::size_t level) noexcept {
    std::uint32_t begin = 2 * sizeof(control);
    for (std::size_t below = 0; below < level; ++below) begin += 2 * zone_sizes[below];
    if (way == direction::to_maker) begin += zone_sizes[level];
    return {begin, begin + zone_sizes[level]};
}

inline constexpr std::uint32_t memory_size = zone_of(direction::to_maker, levels - 1).end;

inline control& control_of(std::byte* memory, direction way) noexcept {
    return reinterpret_cast<control*>(memory)[static_cast<std::size_t>(way)];
}

}  // namespace sideband::oob::ring
