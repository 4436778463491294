#include <array>
#include <chrono>

#include "local_link.hpp"
#include "neighbourhood.hpp"

namespace sideband::oob {
namespace {

/// The most that one poll decodes, so that a fast writer cannot keep the loop from its other work.
constexpr std::uint64_t bytes_per_poll = std::uint64_t{256} << 10U;

/// A microsecond or two: a round trip between the cores that are furthest apart.
constexpr int polls_to_linger = 4000;

/// A writer that waits is woken for this much room, or else when its ring is empty.
constexpr std::uint64_t room_worth_a_bell = std::uint64_t{128} << 10U;

/// While the application takes other messages, those in a ring must still move, by this much in
/// each period. The period is short if something waits that could be behind them.
constexpr std::uint64_t least_progress = std::uint64_t{16} << 10U;
constexpr duration short_period = std::chrono::microseconds(500);
constexpr duration long_period = std::chrono::milliseconds(4);

}  // namespace

void local_link::write_to_ring() noexcept {
    outbox& out = *ends_.out;
    is_blocked_ = false;
    while (!is_drained()) {
        std::array<bytes_view, spans_per_call> spans;
        const std::span<const bytes_view> pending = out.stream().pending(spans);
        std::size_t size = 0;
        for (const bytes_view each : pending) size += each.size();
        size = writer_->piece_of(size);
        std::byte* to = writer_->reserve(size);
        is_blocked_ = to == nullptr;
        if (is_blocked_) break;
        for (std::size_t left = size, index = 0; left != 0; ++index) {
            const bytes_view part = pending[index].first(std::min(left, pending[index].size()));
            to = writer_->copy(to, part);
            left -= part.size();
        }
        writer_->commit(size);
        writer_->nudge();
        out.advance(size);
        if (ends_.loop->charge(static_cast<int>(size / 4096))) {
            ends_.loop->schedule(*ends_.carrier);
            break;
        }
    }
    if (is_stopped()) return;
    writer_->publish();
    out.advance(0);
    if (!is_blocked_) return;
    neighbourhood_->heat(*this);
    check_rings();
}

void local_link::prefetch() const noexcept {
    if (reader_) reader_->prefetch();
    if (writer_) writer_->prefetch();
    const auto fetch = [](const auto*... each) { (ring::prefetch(each, sizeof *each), ...); };
    fetch(this, from, ends_.in, ends_.out, ends_.seat, ends_.carrier);
}

bool local_link::serve(time_point now, bool has_input) noexcept {
    bool moved = false;
    if (has_input) {
        moved = read_ring(unclaimed::leave, bytes_per_poll);
        if (frames.empty()) {
            held_since_ = never;
        } else if (held_since_ == never ||
                   reader_->bytes_consumed() - consumed_at_hold_ >= least_progress) {
            held_since_ = now;
            consumed_at_hold_ = reader_->bytes_consumed();
        }
    } else if (std::exchange(has_consumed_, false)) {
        held_since_ = never;
        if (reader_->finds_writer_waiting(true)) ring_bell();
        ends_.in->replenish();
    }
    if (is_blocked_ && writer_->has_news()) {
        ends_.loop->schedule(*ends_.carrier);
        moved = true;
    }
    has_moved_ = has_moved_ || moved;
    return moved;
}

/// A message that no receive has asked for is best left where it is: the application is likely to
/// ask for it next, and it is then copied only once.
bool local_link::review(time_point now, bool is_receiving, int patience) noexcept {
    if (frames.empty()) return false;
    const mailbox& box = ends_.in->box();
    const bool is_large =
        from->is_inside_frame || (frames.size() >= frame_header::size &&
                                  frame_header::read(frames.data()).length > frames.size());
    const bool is_worth_holding = is_receiving || (is_large && box.is_filling());
    const auto periods =
        (now - held_since_) / (is_waited_on() ? short_period : patience * long_period);
    if (is_worth_holding && periods <= 0) return false;
    read_ring(unclaimed::queue, is_worth_holding ? std::min<std::uint64_t>(periods * least_progress,
                                                                           ring::memory_size)
                                                 : bytes_per_poll);
    held_since_ = now;
    consumed_at_hold_ = reader_->bytes_consumed();
    return true;
}

/// Stops at the first record past `most` bytes. Says whether it decoded anything.
bool local_link::read_ring(unclaimed treatment, std::uint64_t most) noexcept {
    const std::uint64_t start = reader_->bytes_consumed();
    const std::byte* const first = frames.data();
    if (frames.empty() && !is_stopped()) next_record();
    const std::byte* const opened = first != nullptr ? first : frames.data();
    while (!frames.empty()) {
        bytes_view left;
        guarded([&] { left = ends_.in->decode(frames, treatment); });
        if (is_stopped()) return false;
        frames = left;
        if (!frames.empty()) break;
        next_record();
        if (reader_->bytes_consumed() - start >= most) break;
    }
    frames.empty() ? hook<lookahead>::unlink() : ends_.in->box().show(*this);
    check_rings();
    return !is_stopped() && (reader_->bytes_consumed() != start || frames.data() != opened);
}

void local_link::refill() noexcept {
    // After a wait there is hardly more, and finding that out takes a trip to the writer's cache.
    std::exchange(had_to_wait_, false) ? finish_record() : next_record();
    has_moved_ = true;
    ends_.in->replenish();
}

void local_link::offer() noexcept {
    has_moved_ = read_ring(unclaimed::leave, bytes_per_poll) || has_moved_;
}

void local_link::linger() noexcept {
    if (ends_.loop->has_work() || is_blocked_ || !lingerer_.should_spin()) return;
    int polls_left = polls_to_linger;
    while (polls_left != 0 && !reader_->has_news()) --polls_left;
    lingerer_.record(polls_left != 0);
    if (polls_left == 0) return;
    had_to_wait_ = polls_left != polls_to_linger;
    next_record();
    if (!frames.empty()) ends_.in->box().show(*this);
}

/// Lets go of the record that has been decoded, if any.
void local_link::finish_record() noexcept {
    has_consumed_ = true;
    if (!std::exchange(has_record_, false)) return;
    reader_->consume();
    ends_.seat->touch();
}

/// The same, and makes `frames` the next.
void local_link::next_record() noexcept {
    finish_record();
    frames = reader_->next();
    has_record_ = !frames.empty();
    if (has_record_ && reader_->bytes_consumed() - consumed_at_bell_ < room_worth_a_bell) return;
    consumed_at_bell_ = reader_->bytes_consumed();
    if (reader_->finds_writer_waiting(false)) ring_bell();
}

bool local_link::doze() noexcept {
    if (!frames.empty()) {
        read_ring(unclaimed::queue, bytes_per_poll);
        return false;
    }
    if (reader_ && reader_->finds_writer_waiting(true)) ring_bell();
    if (reader_) ends_.in->replenish();
    const bool is_quiet = (!reader_ || reader_->doze()) && (!is_blocked_ || writer_->doze());
    check_rings();
    return is_quiet;
}

/// If the socket is full, the peer has been woken already. If it has failed, reading will tell.
void local_link::ring_bell() noexcept {
    constexpr std::array<std::byte, 1> bell{};
    const bytes_view bytes = bell;
    static_cast<void>(socket_.try_write({&bytes, 1}));
}

void local_link::check_rings() noexcept {
    if (is_stopped() || !(writer_->is_corrupt() || (reader_ && reader_->is_corrupt()))) return;
    fail(error(errc::protocol_violation, "the memory shared with it holds garbage"));
}

bool local_link::grant(std::size_t level, writable_bytes memory) noexcept {
    if (!neighbourhood_->take_zone(level)) return false;
    if (neighbourhood_->sharing().populate(memory)) return true;
    // Its pages stay: one may hold a jump that the reader has yet to follow.
    neighbourhood_->give_back_zone(level);
    return false;
}

void local_link::reclaim(std::size_t level, writable_bytes memory) noexcept {
    neighbourhood_->sharing().release(memory);
    neighbourhood_->give_back_zone(level);
}

bool local_link::shrink_if_idle() noexcept {
    if (!writer_ || is_stopped()) return false;
    writer_->shrink_if_idle();
    return writer_->level() != 0;
}

}  // namespace sideband::oob
