#include <fmt/core.h>

#include <sideband/oob/mailbox.hpp>

namespace sideband::oob {

std::string to_string(const pattern& accepted) {
    return (accepted.shape & pattern::wild_tag) != 0
               ? fmt::format("from {} on any tag", accepted.from)
               : fmt::format("from {} on tag {}", accepted.from, accepted.label);
}

void receive::withdraw() noexcept {
    if (box != nullptr) box->withdraw(*this);
}

void receive::drop() noexcept { box->drop(*this); }

subscription::~subscription() {
    if (box != nullptr) box->unsubscribe(*this);
}

sender::sender(name peer, outbox& back) noexcept : id(peer), replies(&back) {}

sender::~sender() = default;

mailbox::lookout::lookout(mailbox& owner, channel on, pattern accepted)
    : queue(&owner.desk_of(on).lookouts) {
    key = accepted;
    queue->post(*this);
}

mailbox::lookout::~lookout() {
    if (linked()) queue->erase(*this);
}

mailbox::mailbox(roster& peers, std::size_t budget_bytes) noexcept
    : roster_(&peers), budget_(budget_bytes) {}

mailbox::~mailbox() {
    shut(channel::user);
    shut(channel::service);
}

std::optional<error> mailbox::hopeless(channel on, const pattern& wanted) {
    if (desk_of(on).is_shut) return endpoint_closed();
    if (on == channel::service && !wanted.from.is_single()) return std::nullopt;
    return roster_->hopeless(wanted.from);
}

void mailbox::take_from_queue(arrival& record, receive& wanted) { hand_over(record, wanted); }

void mailbox::leave_waiting(receive& wanted) {
    if (!may_wait(wanted)) return;
    wanted.through != nullptr ? wanted.through->waiting.push_back(wanted)
                              : desk_of(wanted.on).takers.post(wanted);
}

bool mailbox::may_wait(receive& wanted) {
    if (auto cause = hopeless(wanted.on, wanted.key)) {
        wanted.fail(std::move(*cause));
        return false;
    }
    wanted.box = this;
    return true;
}

/// Asks the lookaheads in turn, until one serves `wanted`. A turn of the loop would ask them all.
void mailbox::canvass(const receive& wanted) noexcept {
    detail::list<lookahead, lookahead> unasked;
    unasked.append(lookaheads_);
    while (!wanted.ended() && wanted.filling == nullptr && !unasked.empty()) {
        lookahead& next = *unasked.pop_front();
        lookaheads_.push_back(next);
        next.offer();
    }
    unasked.append(lookaheads_);
    lookaheads_.append(unasked);
}

/// Matches a record that is in no queue, as if it had just arrived but keeping its old place.
void mailbox::place(arrival& record) {
    desk& at = desk_of(record.on);
    const envelope heading{record.key.from, record.key.label, record.size()};
    for (;;) {
        const claim claimed = claim_for(at, heading);
        if (claimed.by == nullptr) return store(at, record, claimed.backlog_of);
        if (record.incomplete == nullptr) return deliver(record, heading, *claimed.by);
        if (attach(*record.incomplete, *claimed.by)) return;
    }
}

void mailbox::alert(const arrival& record) {
    posted_queue& lookouts = desk_of(record.on).lookouts;
    while (posting* next = lookouts.oldest_for(record.key)) {
        lookouts.erase(*next);
        static_cast<lookout*>(next)->alerted.notify_all();
    }
}

preview mailbox::look_at(arrival& whole) {
    if (!whole.previewed) whole.previewed = std::make_shared<buffer>(std::move(whole.contents));
    return {whole.key.from, whole.key.label, whole.previewed};
}

void mailbox::subscribe(subscription& stream) {
    desk& at = desk_of(stream.on);
    if (at.is_shut) return;
    while (queued* next = at.arrivals.oldest_for(stream.key)) {
        at.arrivals.erase(*next);
        stream.backlog.push_back(*next);
        alert(static_cast<arrival&>(*next));
    }
    stream.box = this;
    at.takers.post(stream);
}

void mailbox::unsubscribe(subscription& stream) noexcept {
    desk& at = desk_of(stream.on);
    at.takers.erase(stream);
    stream.box = nullptr;
    stream.waiting.append(stream.filling);
    held_back_.for_each([&](posting& each) {
        if (static_cast<receive&>(each).through != &stream) return;
        each.hook<posting>::unlink();
        stream.waiting.push_back(each);
    });
    while (auto* wanted = static_cast<receive*>(stream.waiting.front())) {
        fail(*wanted, error(errc::closed, "the persistent receive was closed"));
    }
    at.arrivals.rewind(stream.backlog);
    while (queued* next = stream.backlog.pop_front()) place(static_cast<arrival&>(*next));
}

void mailbox::withdraw(receive& wanted) noexcept {
    wanted.cancel_wanted = true;
    // It goes on as well if its message, which is on its way, would have nowhere else to go.
    if (wanted.target.position() == 0 &&
        (wanted.filling == nullptr || find_memory(*wanted.filling)))
        cancel(wanted);
}

void mailbox::cancel(receive& wanted) noexcept {
    const name from = wanted.key.from;
    fail(wanted, cancellation("a receive " + to_string(wanted.key),
                              from.is_single() ? std::optional(from) : std::nullopt));
}

void mailbox::fail(receive& wanted, const error& cause) noexcept {
    drop(wanted);
    wanted.fail(cause);
}

void mailbox::drop(receive& wanted) noexcept {
    desk_of(wanted.on).takers.erase(wanted);
    wanted.box = nullptr;
    if (wanted.filling != nullptr) detach(*wanted.filling);
}

/// Visits each receive that has not been matched. `visit` may end the one that it is given.
void mailbox::for_each_waiting(desk& at, const std::function<void(receive&)>& visit) {
    const auto visit_receive = [&](posting& each) { visit(static_cast<receive&>(each)); };
    at.takers.for_each([&](posting& each) {
        if (!static_cast<taker&>(each).persistent) return visit_receive(each);
        static_cast<subscription&>(each).waiting.for_each(visit_receive);
    });
}

std::size_t mailbox::withdraw_all(channel on, const pattern& within) noexcept {
    std::size_t count = 0;
    const auto withdraw_if_within = [&](receive& each) {
        if (!within.covers(each.key) || each.on != on) return;
        withdraw(each);
        if (each.ended()) ++count;
    };
    // In this order, or a message that is taken back could go to another of them.
    for_each_waiting(desk_of(on), withdraw_if_within);
    filling_.for_each([&](transfer& each) { withdraw_if_within(*each.taken_by); });
    return count;
}

void mailbox::survey(const std::function<void(const pattern&)>& waiting,
                     const std::function<void(const arrival&)>& unreceived) {
    desk& at = desk_of(channel::user);
    const auto show_wait = [&](const posting& each) { waiting(each.key); };
    const auto show_message = [&](queued& each) { unreceived(static_cast<arrival&>(each)); };
    for_each_waiting(at, show_wait);
    at.lookouts.for_each(show_wait);
    at.arrivals.for_each(show_message);
    at.takers.for_each([&](posting& each) {
        if (!static_cast<taker&>(each).persistent) return;
        static_cast<subscription&>(each).backlog.for_each(show_message);
    });
}

void mailbox::announce_departure(name peer) {
    if (desk_of(channel::service).takers.empty()) return;
    place(make_record(peer, make_topic(channel::service, tag())));
}

void mailbox::fail_hopeless() noexcept {
    for (desk& at : desks_) {
        for_each_waiting(at, [&](receive& each) {
            if (const auto cause = hopeless(each.on, each.key)) fail(each, *cause);
        });
        at.lookouts.for_each([&](posting& each) {
            at.lookouts.erase(each);
            static_cast<lookout&>(each).alerted.notify_all();
        });
    }
}

void mailbox::shut(channel on) noexcept {
    desk& at = desk_of(on);
    if (on == channel::user) let_through();
    at.is_shut = true;
    fail_hopeless();
    while (posting* stream = at.takers.any()) unsubscribe(static_cast<subscription&>(*stream));
    while (auto* record = static_cast<arrival*>(at.arrivals.front())) {
        if (transfer* part = record->incomplete) {
            abandon(*part);
            if (part->is_offer()) accept(*part);
        } else {
            at.arrivals.erase(*record);
            discard(*record, record->size());
        }
    }
}

void mailbox::fail_too_small(const envelope& heading, receive& wanted) {
    wanted.box = nullptr;
    wanted.fail(error(errc::buffer_too_small,
                      fmt::format("a message of {} bytes from {} on tag {} does not fit in {}",
                                  heading.size, heading.source, heading.tag, wanted.target.size()),
                      heading.source, heading.size));
}

}  // namespace sideband::oob
