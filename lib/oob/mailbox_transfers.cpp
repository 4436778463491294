#include <new>

#include <fmt/core.h>

#include <sideband/oob/mailbox.hpp>

namespace sideband::oob {
namespace {

/// Whether a message stays unmatched while its bytes are on their way. A wildcard receive that took
/// it would wait for its sender, and the messages of all the others would pile up.
bool is_best_set_aside(const transfer& begun, bool has_room) noexcept {
    constexpr std::size_t small_message = 1024;
    constexpr std::size_t small_request = std::size_t{64} << 10U;
    // A large one of the user's is matched at once, so that it is copied only once.
    if (channel_of(begun.subject) == channel::user) return has_room && begun.size <= small_message;
    // Heartbeats must get in even if those who have fallen silent hold the whole budget.
    return has_room || begun.size <= small_request;
}

error too_large(const transfer& part) {
    return {errc::limit_exceeded,
            fmt::format("there is no memory for a message of {} bytes from {}", part.size,
                        part.from->id),
            part.from->id, part.size};
}

}  // namespace

bool mailbox::is_wanted(const sender& from, topic subject) {
    desk& at = desk_of(channel_of(subject));
    auto* const oldest = static_cast<taker*>(at.takers.oldest_for({from.id, tag_of(subject)}));
    if (oldest == nullptr) return at.is_shut;
    return !oldest->persistent || !static_cast<subscription*>(oldest)->waiting.empty();
}

void mailbox::on_begin(sender& from, transfer& begun, topic subject, std::size_t size,
                       std::uint64_t serial) {
    if (serial == 0) {
        if (!budget::covers(from.account, cost_of(size))) overdrawn();
        budget_.spend(from.account, cost_of(size));
    }
    begun.from = &from;
    begun.subject = subject;
    begun.size = size;
    begun.filled = 0;
    begun.offer = serial;
    if (begun.is_offer() && !from.paused.contains(subject)) {
        budget_.widen(from.account);
        // Low credit is renewed in any case. More than that may still be too little for it.
        const budget::account& left = from.account;
        if (!budget::is_low(left) && left.credit < cost_of(size) && cost_of(size) <= left.window)
            grant_credit(from);
    }
    if (desk_of(channel_of(subject)).is_shut) {
        if (begun.is_offer()) accept(begun);
        return;
    }
    begun.record = &make_record(from.id, subject);
    begun.record->incomplete = &begun;
    const bool has_room = !begun.is_offer() || has_room_for(begun);
    begun.is_aside =
        is_best_set_aside(begun, has_room) && from.transfers.size() <= 1 && find_memory(begun);
    if (begun.is_aside) return take_in(begun);
    place(*begun.record);
    if (begun.taken_by != nullptr) return;
    if (begun.is_offer()) {
        offers_.push_back(begun);
        return consider(begun);
    }
    if (!find_memory(begun)) throw too_large(begun);
    take_in(begun);
}

/// Only a sender's sole transfer is set aside, so there is no need to search.
void mailbox::on_next_message(sender& from) {
    if (from.transfers.size() == 1) bring_out(from.transfers.begin()->second);
}

/// Matches it as if it had just begun, if it has been set aside.
void mailbox::bring_out(transfer& part) {
    if (!std::exchange(part.is_aside, false)) return;
    if (desk_of(part.record->on).is_shut) {
        abandon(part);
        return;
    }
    part.record->sequence = ++arrived_;
    place(*part.record);
}

bool mailbox::find_memory(transfer& part) noexcept {
    try {
        if (part.record->contents.size() != part.size)
            buffers_.provide(part.record->contents, part.size);
        return true;
    } catch (const std::bad_alloc&) {
        return false;
    }
}

/// Lets the bytes of a message come that no receive has taken, and that has been found memory.
void mailbox::take_in(transfer& part) {
    hold(*part.record, part.size, *part.from);
    if (part.is_offer()) accept(part);
}

arrival* mailbox::find_whole(channel on, const pattern& wanted) {
    arrival_queue& arrivals = desk_of(on).arrivals;
    if (arrivals.oldest_for(wanted) == nullptr)
        lookaheads_.for_each([](lookahead& each) { each.settle(); });
    auto* const found = static_cast<arrival*>(arrivals.oldest_for(wanted));
    if (found == nullptr || found->incomplete == nullptr) return found;
    if (transfer& part = *found->incomplete; part.is_offer()) {
        if (!find_memory(part)) throw too_large(part);
        take_in(part);
    }
    return nullptr;
}

void mailbox::hand_over_part(arrival& record, receive& wanted) {
    desk& at = desk_of(record.on);
    // A receive that is given its old place back must have had one.
    if (wanted.sequence == 0) at.takers.number(wanted);
    if (!attach(*record.incomplete, wanted)) return;
    at.arrivals.erase(record);
    alert(record);
}

/// Sends the rest of a message to `wanted`. False, having failed `wanted`, if memory is short.
bool mailbox::attach(transfer& part, receive& wanted) {
    buffer& contents = part.record->contents;
    if (!wanted.allocates) {
        wanted.target.fill_from(contents.bytes().first(part.filled));
        buffers_.reclaim(contents);
        contents = buffer();
    } else if (!find_memory(part)) {
        fail(wanted, too_large(part));
        return false;
    }
    if (part.from->resting != nullptr) part.from->resting->read_on();
    part.taken_by = &wanted;
    wanted.filling = &part;
    wanted.box = this;
    if (wanted.through != nullptr) wanted.through->filling.push_back(wanted);
    if (part.is_offer()) accept(part);
    filling_.push_back(part);
    release(*part.record, part.size);
    return true;
}

/// Takes a message back from its receive, with what has arrived of it, for the next to find. If
/// there is no memory for that, `on_complete` ends the stream, so that it has no gap.
void mailbox::detach(transfer& part) {
    if (!find_memory(part)) {
        abandon(part);
        return;
    }
    receive& former = *take_taker(part);
    take_in(part);
    if (!former.allocates) {
        former.target.rewind();
        former.target.copy_to(part.record->contents.data(), part.filled);
    }
    place(*part.record);
}

void mailbox::on_bytes(transfer& filled, bytes_view bytes) noexcept {
    if (filled.fills_user_memory()) {
        filled.taken_by->target.fill_from(bytes);
    } else if (filled.record != nullptr) {
        detail::copy_bytes(filled.record->contents.data() + filled.filled, bytes);
    }
    filled.filled += bytes.size();
}

void mailbox::on_complete(transfer& done) {
    bring_out(done);
    arrival* const record = std::exchange(done.record, nullptr);
    if (record == nullptr) {
        if (!desk_of(channel_of(done.subject)).is_shut) throw too_large(done);
        return;
    }
    record->incomplete = nullptr;
    receive* const wanted = take_taker(done);
    if (wanted == nullptr) return alert(*record);
    deliver(*record, {done.from->id, tag_of(done.subject), done.size}, *wanted);
}

/// Forgets a message that will not be completed, and gives the receive that had taken it, if any.
receive* mailbox::abandon(transfer& part) noexcept {
    part.unlink();
    part.is_aside = false;
    if (arrival* const record = std::exchange(part.record, nullptr)) {
        desk_of(record->on).arrivals.erase(*record);
        alert(*record);
        discard(*record, part.size);
    }
    return take_taker(part);
}

/// Parts a message from the receive that it was filling, if any, and gives that.
receive* mailbox::take_taker(transfer& part) noexcept {
    receive* const wanted = std::exchange(part.taken_by, nullptr);
    if (wanted == nullptr) return nullptr;
    part.unlink();
    wanted->filling = nullptr;
    wanted->unlink();
    return wanted;
}

/// The receive carries on as if the message had never been, in its old place among the others.
void mailbox::start_over(receive& wanted) {
    if (wanted.cancel_wanted) return cancel(wanted);
    wanted.target.rewind();
    wanted.box = nullptr;
    if (arrival* next = oldest_for(wanted)) {
        hand_over(*next, wanted);
    } else if (may_wait(wanted)) {
        wanted.through != nullptr ? wanted.through->waiting.push_front(wanted)
                                  : desk_of(wanted.on).takers.restore(wanted);
    }
}

void mailbox::on_abort(transfer& withdrawn) {
    if (receive* wanted = abandon(withdrawn)) start_over(*wanted);
}

void mailbox::close_account(sender& from, const error& cause) noexcept {
    // Off the lists first, so that freeing one message does not let in another of theirs.
    from.unlink();
    for (auto& [subject, part] : from.transfers) part.unlink();
    detail::list<posting, posting> bereft;
    const auto end = [&](transfer& part) {
        if (receive* wanted = abandon(part)) bereft.insert_in_order(*wanted);
    };
    end(from.split);
    for (auto& [subject, part] : from.transfers) end(part);
    // One whose memory is untouched may yet get a message that is queued, or another peer's.
    while (auto* wanted = static_cast<receive*>(bereft.pop_front())) {
        wanted->target.position() == 0 ? start_over(*wanted) : fail(*wanted, cause);
    }
    from.transfers.clear();
    from.paused.clear();
    const std::size_t credit = from.account.credit;
    budget_.close(from.account);
    relieve(credit);
}

}  // namespace sideband::oob
