#include <fmt/core.h>

#include <sideband/oob/decoder.hpp>

namespace sideband::oob {
namespace {

[[noreturn]] void violation(std::string_view what) {
    throw error(errc::protocol_violation, fmt::format("it sent {}", what));
}

}  // namespace

/// Completes the frame whose start was cut off, and gives back the rest of `input`.
bytes_view decoder::resume(bytes_view input) {
    while (!cut_off_.empty() && !input.empty()) {
        std::size_t needed = frame_header::size;
        if (cut_off_.size() >= needed) needed += frame_header::read(cut_off_.data()).length;
        const bytes_view more = input.first(std::min(needed - cut_off_.size(), input.size()));
        std::vector<std::byte> start = std::exchange(cut_off_, {});
        start.insert(start.end(), more.begin(), more.end());
        input = input.subspan(more.size());
        parse(start, unclaimed::queue);
    }
    if (has_ended_ && !input.empty()) violation("more after its last frame");
    return input;
}

/// Cuts `direct_` down to the bytes that the listed spans cover.
std::size_t decoder::list_destination(std::span<writable_bytes> spans) noexcept {
    if (current_->fills_user_memory()) {
        room& target = current_->taken_by->target;
        if (!target.is_fragmented()) return target.upcoming(direct_, spans);
    } else if (current_->record != nullptr) {
        spans[0] = current_->record->contents.bytes().subspan(current_->filled, direct_);
        return 1;
    }
    direct_ = 0;
    return 0;
}

std::size_t decoder::commit_direct(std::size_t size) {
    if (current_->fills_user_memory()) current_->taken_by->target.skip(size);
    current_->filled += size;
    advance_frame(size);
    return size;
}

void decoder::begin_payload(frame_header header) {
    if (header.length > max_frame_payload) violation("a frame that is too long");
    if (header.kind == frame_kind::message) {
        begin_message(header.subject);
        box_->on_begin(*from_, from_->split, header.subject, header.length, 0);
        current_ = &from_->split;
    } else {
        transfer& part = expect_transfer(header.subject);
        if (part.is_offer()) violation("a message before its offer was accepted");
        if (header.length > part.size - part.filled) violation("more than it had announced");
        current_ = &part;
    }
    frame_left_ = header.length;
    if (header.kind == frame_kind::chunk) read_size_ = max_frame_payload;
}

void decoder::advance_frame(std::size_t size) {
    frame_left_ -= size;
    if (frame_left_ != 0) return;
    transfer& part = *std::exchange(current_, nullptr);
    if (part.filled != part.size) return;
    box_->on_complete(part);
    if (&part != &from_->split) from_->transfers.erase(topic(part.subject));
}

/// False if the frame is not all in `available`.
bool decoder::control(frame_header header, bytes_view available) {
    if (header.kind > frame_kind::goodbye) violation("a frame of an unknown kind");
    if (header.length > max_control_payload) violation("a control frame that is too long");
    if (header.length > available.size()) return false;
    const auto value = [&](std::size_t index) {
        if (header.length < 8 * (index + 1)) violation("a control frame that is too short");
        return detail::load_little<std::uint64_t>(available.data() + (8 * index));
    };
    const topic subject = header.subject;
    outbox& out = *from_->replies;
    switch (header.kind) {
    case frame_kind::begin: announce(subject, value(0), 0); break;
    case frame_kind::offer: announce(subject, value(0), value(1)); break;
    case frame_kind::abort:
        box_->on_abort(expect_transfer(subject));
        from_->transfers.erase(subject);
        break;
    case frame_kind::accept: out.on_accept(subject, value(0)); break;
    case frame_kind::credit: out.on_credit(value(0)); break;
    case frame_kind::pause: out.on_pause(subject); break;
    case frame_kind::resume: out.on_resume(subject); break;
    case frame_kind::greeting: session_->on_greeting(available.first(header.length)); break;
    default:
        if (header.length != available.size()) violation("more after its last frame");
        has_ended_ = true;
        session_->on_last_frame(header.kind);
    }
    return true;
}

void decoder::announce(topic subject, std::uint64_t size, std::uint64_t serial) {
    if (size > max_message_size) violation("the announcement of a message that is too long");
    begin_message(subject);
    box_->on_begin(*from_, from_->transfers[subject], subject, size, serial);
}

void decoder::begin_message(topic subject) const {
    if (from_->transfers.contains(subject)) violation("a message inside another on the same tag");
    box_->on_next_message(*from_);
}

transfer& decoder::expect_transfer(topic subject) const {
    const auto found = from_->transfers.find(subject);
    if (found == from_->transfers.end()) violation("part of a message that it had not announced");
    return found->second;
}

}  // namespace sideband::oob
