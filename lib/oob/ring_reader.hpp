#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <sideband/core/buffer.hpp>
#include <sideband/oob/ring_layout.hpp>

namespace sideband::oob::ring {

/// The reading end of a ring.
class reader {
public:
    reader(std::byte* memory, direction way) noexcept
        : memory_(memory), control_(&control_of(memory, way)), place_(zone_of(way, 0).begin) {}

    /// Whether `next` has anything to give, or to complain of.
    [[nodiscard]] bool has_news() const noexcept {
        return header(std::memory_order_relaxed).serial == serial_;
    }

    /// Starts to fetch what `has_news` and a small record will need.
    void prefetch() const noexcept { ring::prefetch(memory_ + place_, std::size_t{3} * line); }

    /// The bytes of the oldest record, which stay until `consume`. Empty if there is none.
    bytes_view next() noexcept {
        for (stamp found = header(); found.serial == serial_; found = header()) {
            if ((found.value & stamp::jump) == 0) return open(found.value);
            following_ = found.value & ~stamp::jump;
            if (following_ >= memory_size || following_ % line != 0) return refuse();
            advance();
        }
        return {};
    }

    void consume() noexcept {
        bytes_consumed_ += following_ - place_;
        advance();
    }

    /// For a reader that has run out of records, or has read many: whether the writer waits for the
    /// room that this has made, and must be woken. Only `surely` never misses one that does.
    bool finds_writer_waiting(bool surely) noexcept {
        if (!surely) return control_->writer_dozes.take(std::memory_order_relaxed);
        if (std::exchange(announced_, serial_) == serial_) return false;
        control_->consumed.store(stamp{serial_, place_}.bits());
        return control_->writer_dozes.take(std::memory_order_seq_cst);
    }

    /// Asks to be woken by the next record. False if there is news already.
    bool doze() noexcept {
        control_->reader_dozes.raise();
        const std::uint32_t published = control_->published.load();
        if (has_news()) return false;
        if (published != 0 && precedes(serial_, published)) refuse();
        return !is_corrupt_;
    }

    /// Takes that wish back.
    void stir() noexcept { control_->reader_dozes.lower(); }

    /// Counting headers and padding.
    [[nodiscard]] std::uint64_t bytes_consumed() const noexcept { return bytes_consumed_; }

    /// Whether a header has made no sense, or one that was published is not there.
    [[nodiscard]] bool is_corrupt() const noexcept { return is_corrupt_; }

private:
    [[nodiscard]] stamp header(std::memory_order order = std::memory_order_acquire) const noexcept {
        return stamp::from_bits(header_at(memory_ + place_).load(order));
    }

    bytes_view open(std::uint32_t length) noexcept {
        following_ = round_up_to_line(place_ + header_size + length);
        if (length == 0 || following_ >= memory_size) return refuse();
        return {memory_ + place_ + header_size, length};
    }

    void advance() noexcept {
        place_ = following_;
        serial_ += serial_step;
        control_->consumed.store(stamp{serial_, place_}.bits(), std::memory_order_release);
    }

    bytes_view refuse() noexcept {
        is_corrupt_ = true;
        return {};
    }

    std::byte* memory_;
    control* control_;
    std::uint32_t place_;
    std::uint32_t following_ = 0;
    std::uint32_t serial_ = first_serial;
    std::uint32_t announced_ = first_serial;
    std::uint64_t bytes_consumed_ = 0;
    bool is_corrupt_ = false;
};

}  // namespace sideband::oob::ring
