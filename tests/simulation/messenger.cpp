#include "messenger.hpp"

namespace simulation {

messenger::messenger(stage& on, sb::node& self)
    : stage_(&on),
      self_(&self),
      departures_(self.departures()),
      sent_(self.size()),
      received_(self.size()),
      departures_heard_(self.size()) {
    self.cr().protect("sent", sent_);
    self.cr().protect("received", received_);
    self.cr().protect("departures", departures_heard_);
    if (!on.script.has_standing_receives) return;
    standing_.reserve(self.size());
    for (int peer = 0; peer < self.size(); ++peer) {
        standing_.push_back({self.recv_persistent(self.peer(peer), sb::tag{inbox_tag}),
                             sb::buffer(on.script.largest_message),
                             {}});
        post_standing(peer);
    }
}

sb::task<> messenger::send(const step& next) {
    // Only sends that have completed are in order across tags.
    co_await settle_send();
    const sb::name to = self_->peer(next.peer);
    const sb::tag label{next.tag};
    std::string text(text_for(next.size, self_->rank(), next.peer, sent_.at(next.peer)));
    const std::string_view lent = text;
    const auto pieces = sb::gather(lent.substr(0, lent.size() / 3), lent.substr(lent.size() / 3));
    const auto once = [&] { return self_->send(to, label, lent); };
    switch (next.manner % 11) {
    case 0: co_await once(); break;
    case 1: co_await self_->send(to, label, pieces); break;
    case 2:
    case 3: co_await impatiently(*stage_, once, event::withdrawn_send); break;
    case 4: co_await self_->post_send(to, label, lent); break;
    case 5: unsettled_ = self_->post_send(to, label, std::string(text)); break;
    case 6:
        co_await self_->enqueue(to, label, pieces);
        co_await self_->flush();
        break;
    default: co_await self_->enqueue(to, label, lent);
    }
    // Whoever still reads it now sends something else.
    std::ranges::fill(text, '!');
    ++sent_.at(next.peer);
}

sb::task<> messenger::settle_send() {
    if (unsettled_) co_await *unsettled_;
    unsettled_.reset();
}

sb::task<> messenger::receive(const step& next) {
    if (next.tag == inbox_tag || next.tag == posted_tag) return receive_standing(next);
    sb::tag_filter label = sb::tag{next.tag};
    if (next.peer != sb::any_rank && next.manner % 3 == 0) label = sb::any_tag;
    constexpr std::size_t manners_with_room = 4;
    const std::size_t manner = next.manner % 10;
    return manner < manners_with_room ? receive_into(next, label, manner)
                                      : receive_owned(next, label, manner - manners_with_room);
}

void messenger::post_standing(int peer) {
    standing_receives& with = standing_.at(peer);
    with.posted = self_->post_recv(self_->peer(peer), sb::tag{posted_tag}, with.room.bytes());
}

sb::task<> messenger::receive_standing(const step& next) {
    standing_receives& with = standing_.at(next.peer);
    if (next.tag == posted_tag) {
        const sb::envelope got = co_await with.posted;
        check(next, got.source, got.tag, with.room.text().substr(0, got.size));
        post_standing(next.peer);
    } else {
        std::optional<sb::message> got;
        const auto once = [&] { return with.inbox.next(); };
        if (next.manner % 3 == 0) got = co_await once();
        if (next.manner % 3 == 1) got = co_await self_->cr().quiesce_point(once());
        if (!got) got = co_await impatiently(*stage_, once, event::cancelled_receive);
        check(next, got->source(), got->tag(), got->text());
    }
    stage_->note(event::standing_receive);
}

sb::task<> messenger::receive_into(const step& next, sb::tag_filter label, std::size_t manner) {
    const sb::name from = self_->peer(next.peer);
    sb::buffer room(next.size);
    const auto pieces =
        sb::scatter(room.bytes().first(next.size / 3), room.bytes().subspan(next.size / 3));
    sb::envelope got;
    if (manner == 0) got = co_await self_->recv_into(from, label, room.bytes());
    if (manner == 1) got = co_await self_->recv_into(from, label, pieces);
    if (manner > 1) {
        sb::recv_request posted = self_->post_recv(from, label, room.bytes());
        if (manner == 3) {
            co_await sb::sleep_for(stage_->dice.microseconds(9));
            // Dropped, it puts back even a message that it has begun to take.
            if (!posted.done()) {
                posted = {};
                posted = self_->post_recv(from, label, room.bytes());
                stage_->note(event::cancelled_receive);
            }
        }
        got = co_await posted;
    }
    check(next, got.source, got.tag, room.text().substr(0, got.size));
}

sb::task<> messenger::receive_owned(const step& next, sb::tag_filter label, std::size_t manner) {
    const sb::name from = self_->peer(next.peer);
    std::optional<sb::message> got;
    const auto once = [&] { return self_->recv(from, label); };
    if (manner == 0) co_await self_->peek(from, label);
    if (manner == 1) got = self_->try_recv(from, label);
    if (manner == 2) got = co_await impatiently(*stage_, once, event::cancelled_receive);
    if (manner > 3) got = co_await self_->cr().quiesce_point(once());
    if (!got) got = co_await once();
    check(next, got->source(), got->tag(), got->text());
}

void messenger::check(const step& next, sb::name source, sb::tag label, std::string_view text) {
    const int rank = self_->rank();
    const std::int64_t serial = received_.at(source.rank)++;
    stage_->require(
        label == sb::tag{next.tag} && text == text_for(next.size, source.rank, rank, serial),
        "exactly once, in order",
        "rank {} got {} bytes that are not message {} of rank {}, which has {}", rank, text.size(),
        serial, source.rank, next.size);
    stage_->note(event::message);
}

sb::task<> messenger::hear_departure() {
    const sb::name gone = co_await departures_.next();
    stage_->require(++departures_heard_.at(gone.rank) == 1, "exactly once",
                    "rank {} heard again that rank {} has gone", self_->rank(), gone.rank);
    stage_->note(event::departure);
}

sb::task<> messenger::finish() {
    co_await settle_send();
    standing_.clear();
    stage_->require(!self_->try_recv(sb::any_peer, sb::any_tag), "exactly once",
                    "rank {} has a message left over", self_->rank());
}

}  // namespace simulation
