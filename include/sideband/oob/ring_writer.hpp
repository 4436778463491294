#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <sideband/core/buffer.hpp>
#include <sideband/oob/ring_copier.hpp>
#include <sideband/oob/ring_layout.hpp>

namespace sideband::oob::ring {

/// The writing end of a ring. It starts small, and grows whenever it is full and its owner allows.
class writer {
public:
    class owner : public clock {
    public:
        /// Whether the ring may move up to `level`, and has been given `memory` for that.
        virtual bool grant(std::size_t level, writable_bytes memory) noexcept = 0;
        virtual void reclaim(std::size_t level, writable_bytes memory) noexcept = 0;
        virtual void wake_reader() noexcept = 0;

    protected:
        ~owner() = default;
    };

    /// The reader starts on one record while the next is being copied.
    static constexpr std::size_t usual_record = (std::size_t{16} << 10U) + line - header_size;

    static constexpr std::size_t largest_batch_limit = 4097;

    writer(std::byte* memory, direction way, owner& by) noexcept;
    writer(writer&&) = delete;
    ~writer() = default;

    /// The place for the bytes of a record, at least one; or null if there is no
    /// room. The caller fills it by `copy`, and then calls `commit` with the same size.
    std::byte* reserve(std::size_t size) noexcept {
        if (!fits(size) && !make_room(size)) return nullptr;
        return memory_ + head_ + header_size;
    }

    std::byte* copy(std::byte* to, bytes_view from) noexcept { return copier_.copy(to, from); }

    /// A reader that is polling now finds the record. One that sleeps may not until `publish`.
    void commit(std::size_t size) noexcept {
        post(static_cast<std::uint32_t>(size), head_ + footprint(size));
    }

    /// Starts to fetch what a small record will need.
    void prefetch() const noexcept {
        ring::prefetch(control_, line);
        ring::prefetch(memory_ + head_, std::size_t{3} * line);
    }

    /// Wakes a reader that has long been asleep, at next to no cost.
    void nudge() noexcept {
        if (control_->reader_dozes.take(std::memory_order_relaxed)) owner_->wake_reader();
    }

    /// Makes sure that the reader gets all that has been committed.
    void publish() noexcept {
        if (std::exchange(published_, serial_) == serial_) return;
        control_->published.store(serial_);
        if (control_->reader_dozes.take(std::memory_order_seq_cst)) owner_->wake_reader();
        // Now, so that the next message need not wait for either.
        if (!fits(1)) [[unlikely]]
            wrap_early();
        ring::prefetch(memory_ + head_ + line, line);
    }

    /// How many of `pending` bytes the next record should take. It finds room once the reader has
    /// caught up. A long run gets long records, since each costs the two cores an exchange.
    [[nodiscard]] std::size_t piece_of(std::size_t pending) const noexcept {
        const std::size_t best = pending >= 16 * usual_record ? 4 * usual_record : usual_record;
        return std::min({pending, std::size_t{zone_.size() / 4} - header_size, best});
    }

    /// Whether the reader has made room since `reserve` last failed.
    [[nodiscard]] bool has_news() const noexcept {
        return control_->consumed.load() != refused_at_;
    }

    /// Asks to be woken when there is room. False if there is news already.
    bool doze() noexcept {
        control_->writer_dozes.raise();
        return !has_news();
    }

    /// Goes back to the smallest size, if nothing has been written since the last call and all has
    /// been read.
    void shrink_if_idle() noexcept;

    [[nodiscard]] std::size_t level() const noexcept { return level_; }

    /// Messages shorter than this are best gathered, so that several share a record.
    [[nodiscard]] std::size_t batch_limit() const noexcept {
        return copier_.bypasses_cache() ? largest_batch_limit : copier::long_copy;
    }
    [[nodiscard]] bool is_large() const noexcept { return level_ >= 2; }

    /// Whether the reader's word has made no sense. There is then no more room.
    [[nodiscard]] bool is_corrupt() const noexcept { return is_corrupt_; }

private:
    static constexpr std::uint32_t footprint(std::size_t size) noexcept {
        return round_up_to_line(header_size + static_cast<std::uint32_t>(size));
    }

    /// A record must leave a line for the header after it.
    [[nodiscard]] bool fits(std::size_t size) const noexcept {
        return head_ + footprint(size) < (tail_ > head_ ? tail_ : zone_.end);
    }

    /// Ends the record at the head, and puts the head at `next`.
    void post(std::uint32_t value, std::uint32_t next) noexcept {
        // What an earlier lap left there could look like the very header that the reader awaits.
        const auto left_over = header_at(memory_ + next);
        if (stamp::from_bits(left_over.load(std::memory_order_relaxed)).serial ==
            serial_ + serial_step) [[unlikely]] {
            left_over.store(0, std::memory_order_relaxed);
        }
        header_at(memory_ + head_).store(stamp{serial_, value}.bits(), std::memory_order_release);
        serial_ += serial_step;
        head_ = next;
    }

    bool make_room(std::size_t size) noexcept;
    bool fits_by_wrapping(std::size_t size) noexcept;
    void wrap_early() noexcept;
    std::uint64_t follow_reader() noexcept;
    bool grow() noexcept;
    void move_to(std::size_t level) noexcept;
    [[nodiscard]] writable_bytes memory_of(std::size_t level) const noexcept;

    std::byte* memory_;
    control* control_;
    owner* owner_;
    zone zone_;
    std::uint32_t head_;  ///< Where the next header goes.
    std::uint32_t tail_;  ///< The oldest place in the zone that the reader may still need.
    std::uint32_t serial_ = first_serial;
    std::uint32_t published_ = first_serial;
    std::uint32_t idle_serial_ = 0;
    std::uint32_t entry_serial_ = first_serial;  ///< Of the first record in the zone.
    std::uint32_t laps_ = 0;                     ///< Of the zone.
    std::uint64_t refused_at_ = 0;  ///< What the reader had consumed when room was last sought.
    std::array<std::uint32_t, levels> exits_{};  ///< Where each zone was last left.
    copier copier_;
    std::size_t level_ = 0;
    direction way_;
    bool reader_has_entered_ = false;
    bool is_corrupt_ = false;
};

}  // namespace sideband::oob::ring
