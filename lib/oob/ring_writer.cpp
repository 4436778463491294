#include <sideband/oob/ring_writer.hpp>

namespace sideband::oob::ring {
namespace {

/// Filling in the largest zone takes as long as this many laps of the one below, so it is for
/// streams that have lasted that long.
constexpr std::uint32_t laps_to_earn_largest = 16;

}  // namespace

writer::writer(std::byte* memory, direction way, owner& by) noexcept
    : memory_(memory),
      control_(&control_of(memory, way)),
      owner_(&by),
      zone_(zone_of(way, 0)),
      head_(zone_.begin),
      tail_(head_),
      copier_(by),
      way_(way) {
    for (std::size_t level = 0; level < levels; ++level) exits_[level] = zone_of(way, level).begin;
    control_->writer_dozes.lower();
}

bool writer::make_room(std::size_t size) noexcept {
    // The largest size is faster even for a stream that never fills the one below.
    if (level_ == levels - 2 && laps_ >= laps_to_earn_largest && !grow()) laps_ = 0;
    if (fits_by_wrapping(size)) return true;
    refused_at_ = follow_reader();
    while (!is_corrupt_) {
        if (fits_by_wrapping(size)) return true;
        if (level_ >= levels - 2 || !grow()) break;
    }
    return false;
}

bool writer::fits_by_wrapping(std::size_t size) noexcept {
    if (!fits(size) && tail_ <= head_ && zone_.begin + footprint(size) < tail_) {
        post(stamp::jump | zone_.begin, zone_.begin);
        ++laps_;
    }
    return fits(size);
}

void writer::wrap_early() noexcept {
    follow_reader();
    fits_by_wrapping(1);
}

/// Gives the reader's word.
std::uint64_t writer::follow_reader() noexcept {
    const std::uint64_t consumed = control_->consumed.load(std::memory_order_acquire);
    if (consumed == 0 && !reader_has_entered_) return consumed;
    const stamp place = stamp::from_bits(consumed);
    // There cannot be more records unread than there are lines.
    if (serial_ - place.serial > memory_size / line * serial_step) is_corrupt_ = true;
    if (!reader_has_entered_ && precedes(place.serial, entry_serial_)) return consumed;
    reader_has_entered_ = true;
    if (place.value < zone_.begin || place.value >= zone_.end || place.value % line != 0)
        is_corrupt_ = true;
    if (!is_corrupt_) tail_ = place.value;
    return consumed;
}

bool writer::grow() noexcept {
    const std::size_t next = level_ + 1;
    if (!owner_->grant(next, memory_of(next))) return false;
    move_to(next);
    return true;
}

/// A zone is left for a smaller one only when all has been read. So when it is entered again, the
/// reader can need nothing in it but the jump by which it was left, and the head starts past that.
void writer::move_to(std::size_t level) noexcept {
    exits_[level_] = head_;
    level_ = level;
    zone_ = zone_of(way_, level);
    tail_ = exits_[level];
    const std::uint32_t start = tail_ + line == zone_.end ? zone_.begin : tail_ + line;
    post(stamp::jump | start, start);
    entry_serial_ = serial_;
    reader_has_entered_ = false;
    laps_ = 0;
    copier_.doubt();
}

void writer::shrink_if_idle() noexcept {
    if (level_ == 0 || std::exchange(idle_serial_, serial_) != serial_) return;
    publish();
    if (stamp::from_bits(follow_reader()).serial != serial_) return;
    for (std::size_t level = 1; level <= level_; ++level) owner_->reclaim(level, memory_of(level));
    move_to(0);
}

writable_bytes writer::memory_of(std::size_t level) const noexcept {
    const zone part = zone_of(way_, level);
    return {memory_ + part.begin, part.size()};
}

}  // namespace sideband::oob::ring
