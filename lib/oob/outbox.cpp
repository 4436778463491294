#include <fmt/core.h>

#include <sideband/oob/outbox.hpp>

namespace sideband::oob {

outbox::outbox(name to, scheduler& on, runnable& carrier) noexcept
    : to_(to), scheduler_(&on), carrier_(&carrier) {}

outbox::~outbox() { fail_all(endpoint_closed()); }

void outbox::pump() {
    const std::uint64_t before = stream_.committed();
    const auto step_lanes = [this] {
        return !ready_lanes_.empty() && step_lane(*ready_lanes_.front());
    };
    for (bool moved = true; moved && has_room();) {
        const bool lanes_first = lanes_first_;
        moved = lanes_first ? step_lanes() : step_queue();
        moved = (lanes_first ? step_queue() : step_lanes()) || moved;
    }
    if (stream_.committed() != before) scheduler_->schedule(*carrier_);
}

/// Sends the oldest waiting message whole, or moves it to its lane. False if it must wait.
bool outbox::step_queue() {
    outgoing* const next = waiting_.front();
    if (next == nullptr) return false;
    if (next->size() <= max_frame_payload && cost_of(next->size()) <= credit_ &&
        !lanes_.contains(next->subject_)) {
        if (!emit(frame_kind::message, *next)) return false;
        lanes_first_ = true;
        next->unlink();
        commit(*next);
        return true;
    }
    lane& joined = lanes_[next->subject_];
    next->unlink();
    next->stage_ = outgoing::stage::in_lane;
    joined.messages.push_back(*next);
    ++in_lanes_;
    // Its offer or first frame goes now, ahead of later messages on other topics.
    if (joined.messages.front() == next && !step_lane(joined)) review(next->subject_);
    return true;
}

/// Commits one frame for the lane's first message. False if it must wait.
bool outbox::step_lane(lane& turn) {
    outgoing& message = *turn.messages.front();
    const topic subject = message.subject_;
    const std::uint64_t size = message.size();
    const bool streaming = message.stage_ == outgoing::stage::streaming;
    if (!streaming && (turn.paused || cost_of(size) > credit_)) {
        message.stage_ = outgoing::stage::offered;
        message.mark_ = ++offers_made_;
        control(frame_kind::offer, subject, size, message.mark_);
    } else if (!streaming && size > max_frame_payload) {
        message.stage_ = outgoing::stage::streaming;
        credit_ -= cost_of(size);
        control(frame_kind::begin, subject, size);
    } else {
        const bool is_last = message.bytes_.remaining() <= max_frame_payload;
        if (!emit(streaming ? frame_kind::chunk : frame_kind::message, message)) return false;
        lanes_first_ = false;
        if (is_last) {
            message.unlink();
            --in_lanes_;
            commit(message);
        }
    }
    turn.unlink();
    review(subject);
    return true;
}

/// Commits as much of `message` as one frame holds. False while it needs a loan and one is out.
bool outbox::emit(frame_kind kind, outgoing& message) {
    payload& bytes = message.bytes_;
    if (stream_.lender() == &bytes) return false;
    const frame_header header{kind, message.subject_,
                              std::min(bytes.remaining(), max_frame_payload)};
    if (is_worth_staging(header.length) || bytes.is_fragmented()) {
        bytes.copy_to(stream_.stage(header), header.length);
    } else if (stream_.lender() == nullptr) {
        if (ring_ == nullptr) stream_.align_next_payload();
        stream_.lend(header, bytes);
    } else {
        return false;
    }
    if (kind == frame_kind::message) credit_ -= cost_of(header.length);
    return true;
}

/// Keeps a lane in the rotation only while it can move, and in being only while it matters.
void outbox::review(topic subject) {
    const auto found = lanes_.find(subject);
    if (found == lanes_.end()) return;
    lane& reviewed = found->second;
    const outgoing* first = reviewed.messages.front();
    if (first == nullptr && !reviewed.paused) {
        lanes_.erase(found);
    } else if (first == nullptr || first->stage_ == outgoing::stage::offered) {
        reviewed.unlink();
    } else if (!reviewed.linked()) {
        ready_lanes_.push_back(reviewed);
    }
}

void outbox::withdraw(outgoing& message) noexcept {
    if (stream_.lender() == &message.bytes_) stream_.repay();
    scheduler_->schedule(*carrier_);
    if (message.stage_ == outgoing::stage::committed) {
        finish(message);
    } else {
        if (message.stage_ >= outgoing::stage::offered)
            control(frame_kind::abort, message.subject_);
        if (message.stage_ >= outgoing::stage::in_lane) --in_lanes_;
        message.unlink();
        message.box_ = nullptr;
        message.fail(cancellation(
            fmt::format("a send to {} on tag {}", to_, tag_of(message.subject_)), to_));
        review(message.subject_);
    }
    pump();
}

void outbox::fail_all(const error& cause) noexcept {
    stream_.discard();
    open_ = false;
    for (auto& [subject, each] : lanes_) unwritten_.append(each.messages);
    unwritten_.append(waiting_);
    lanes_.clear();
    in_lanes_ = 0;
    while (outgoing* message = unwritten_.pop_front()) {
        message->box_ = nullptr;
        message->fail(cause);
    }
}

void outbox::on_accept(topic subject, std::uint64_t serial) {
    const auto found = lanes_.find(subject);
    outgoing* const first = found == lanes_.end() ? nullptr : found->second.messages.front();
    // Anything else answers an offer that has since been withdrawn.
    if (first == nullptr || first->stage_ != outgoing::stage::offered || first->mark_ != serial)
        return;
    first->stage_ = outgoing::stage::streaming;
    review(subject);
    pump();
}

void outbox::on_pause(topic subject) { lanes_[subject].paused = true; }

void outbox::on_resume(topic subject) {
    lanes_[subject].paused = false;
    review(subject);
}

void outbox::open() {
    stream_.go_on();
    open_ = true;
    pump();
    scheduler_->schedule(*carrier_);
}

void outbox::seal(frame_kind last) {
    control(last, {});
    stream_.stop_here();
    open_ = false;
}

std::size_t outbox::uncommitted_bytes() const noexcept {
    std::size_t bytes = 0;
    const auto add = [&](const outgoing& message) {
        bytes += frame_header::size + message.bytes_.remaining();
    };
    waiting_.for_each(add);
    for (const auto& [subject, each] : lanes_) each.messages.for_each(add);
    return bytes;
}

}  // namespace sideband::oob
