#include <algorithm>
#include <deque>

#include <sideband/core/unpack.hpp>
#include <sideband/oob/mailbox.hpp>

namespace sideband::oob {
namespace {

/// As it is in a snapshot.
struct saved_message {
    name source;
    tag label;
    bytes_view bytes;
};

bool has_message(const receive& posted) noexcept {
    return posted.ended() && posted.failure() == nullptr;
}

}  // namespace

void mailbox::for_each_awaited(const std::function<void(const pattern&)>& visit) {
    desk& at = desk_of(channel::user);
    for_each_waiting(at, [&](receive& each) {
        if (each.is_awaited()) visit(each.key);
    });
    at.lookouts.for_each([&](const posting& each) { visit(each.key); });
}

void mailbox::hold_back() noexcept {
    desk& at = desk_of(channel::user);
    held_since_ = held_since_.value_or(arrived_);
    for_each_waiting(at, [&](receive& each) {
        at.takers.erase(each);
        held_back_.push_back(each);
    });
}

void mailbox::let_through() noexcept {
    if (!held_since_) return;
    desk& at = desk_of(channel::user);
    const std::vector<arrival*> late = unreceived_after(*std::exchange(held_since_, std::nullopt));
    // From the newest, so that none inherits the index entries of another.
    std::for_each(late.rbegin(), late.rend(), [&](arrival* each) { at.arrivals.erase(*each); });
    while (auto* wanted = static_cast<receive*>(held_back_.back())) {
        wanted->hook<posting>::unlink();
        wanted->through != nullptr ? wanted->through->waiting.push_front(*wanted)
                                   : at.takers.restore(*wanted);
    }
    for (arrival* each : late) place(*each);
    fail_hopeless();
}

void mailbox::set_overdraft(std::size_t budgets) {
    budget_.set_overdraft(std::min(budgets, SIZE_MAX / budget_.limit()) * budget_.limit());
    if (budgets != 0) relieve(budget_.limit());
}

/// Those in the queue and in backlogs, in order of arrival.
std::vector<arrival*> mailbox::unreceived_after(std::uint64_t sequence) {
    desk& at = desk_of(channel::user);
    std::vector<arrival*> found;
    const auto collect = [&](queued& each) {
        if (each.sequence > sequence) found.push_back(&static_cast<arrival&>(each));
    };
    at.arrivals.for_each(collect);
    at.takers.for_each([&](posting& each) {
        if (static_cast<taker&>(each).persistent)
            static_cast<subscription&>(each).backlog.for_each(collect);
    });
    std::ranges::sort(found, {}, &arrival::sequence);
    return found;
}

buffer mailbox::save_unreceived() {
    std::vector<saved_message> all;
    std::deque<buffer> gathered;
    posted_.for_each([&](receive& each) {
        if (!has_message(each)) return;
        buffer& contents = gathered.emplace_back(each.got.size);
        each.target.rewind();
        each.target.copy_to(contents.data(), contents.size());
        all.push_back({each.got.source, each.got.tag, contents.bytes()});
    });
    for (const arrival* each : unreceived_after(0)) {
        if (each->incomplete != nullptr) {
            throw error(errc::conflict,
                        "a message from " + to_string(each->key.from) + " is still arriving",
                        each->key.from);
        }
        const buffer& contents = each->previewed ? *each->previewed : each->contents;
        all.push_back({each->key.from, each->key.label, contents.bytes()});
    }
    return pack(all);
}

/// Posted receives that had been given one wait again.
void mailbox::drop_unreceived() {
    for (arrival* each : unreceived_after(0)) {
        if (each->incomplete != nullptr) continue;
        desk_of(channel::user).arrivals.erase(*each);
        discard(*each, each->size());
    }
    std::uint64_t place_in_line = 0;
    posted_.for_each([&](receive& each) {
        // One that never had to wait was given no place.
        if (each.sequence == 0) each.sequence = place_in_line;
        place_in_line = each.sequence;
        if (!has_message(each)) return;
        each.reopen();
        each.target.rewind();
        each.box = this;
        // It is restored from the back, and of two with one place the first restored is the older.
        held_back_.push_front(each);
    });
}

void mailbox::restore_unreceived(bytes_view saved) {
    const auto all = unpack<std::vector<saved_message>>(saved);
    drop_unreceived();
    for (const saved_message& each : all) {
        arrival& record = make_record(each.source, make_topic(channel::user, each.label));
        buffers_.provide(record.contents, each.bytes.size());
        detail::copy_bytes(record.contents.data(), each.bytes);
        const bool booked = budget_.hold(record.subject(), cost_of(each.bytes.size()));
        record.held = booked ? arrival::charge::booked : arrival::charge::shared;
        store(desk_of(channel::user), record, nullptr);
    }
}

}  // namespace sideband::oob
