#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include <sideband/core/condition.hpp>
#include <sideband/oob/incoming.hpp>
#include <sideband/oob/roster.hpp>

namespace sideband::oob {

/// The receiving half of the protocol, for all peers: matches messages to receives, keeps those
/// that nobody has asked for within the budget, and tells senders when they may go on. It does no
/// I/O. Whole messages are handled here; lib/oob has the rarer paths.
///
/// The steps for one message are forced inline: passing its envelope between them through memory
/// costs more than they do.
class mailbox {
public:
    /// A wait for any change in the messages that fit a pattern.
    struct lookout : posting {
        lookout(mailbox& owner, channel on, pattern accepted);
        lookout(lookout&&) = delete;
        ~lookout();

        posted_queue* queue;
        condition alerted;
    };

    mailbox(roster& peers, std::size_t budget_bytes) noexcept
        : roster_(&peers), budget_(budget_bytes) {}
    mailbox(mailbox&&) = delete;
    ~mailbox();

    // What the application does.

    /// Completes `wanted` from the queue or its subscription's backlog, or fails it, or leaves it
    /// waiting.
    void post(receive& wanted) {
        if (arrival* found = oldest_for(wanted)) {
            hand_over(*found, wanted);
        } else if (may_wait(wanted)) {
            wanted.through != nullptr ? wanted.through->waiting.push_back(wanted)
                                      : desk_of(wanted.on).takers.post(wanted);
        }
    }

    /// The oldest match, if all of it is here. If not, asks its sender for it.
    arrival* find_whole(channel on, const pattern& wanted);

    /// Whether any match is queued, whole or not.
    bool has_match(channel on, const pattern& wanted) {
        return desk_of(on).arrivals.oldest_for(wanted) != nullptr;
    }

    /// Why no message that fits `wanted` can come any more, if that is so.
    std::optional<error> hopeless(channel on, const pattern& wanted);

    static preview look_at(arrival& whole);
    void subscribe(subscription& stream);
    void unsubscribe(subscription& stream) noexcept;
    void withdraw(receive& wanted) noexcept;
    void drop(receive& wanted) noexcept;

    /// Withdraws each waiting receive that accepts no more than `within` does. Gives their count.
    std::size_t withdraw_all(channel on, const pattern& within) noexcept;

    /// Fails the channel's receives, and from now on discards its messages.
    void shut(channel on) noexcept;

    /// Shows each of the user's waiting receives and peeks, and each unreceived message.
    void survey(const std::function<void(const pattern&)>& waiting,
                const std::function<void(const arrival&)>& unreceived);

    [[nodiscard]] std::size_t held_bytes() const noexcept { return budget_.held(); }

    // What a peer's frames do. Each throws `protocol_violation` if the peer had no right to.

    [[gnu::always_inline]] void on_message(sender& from, topic subject, bytes_view contents) {
        pay(from, contents.size());
        const envelope heading{from.id, tag_of(subject), contents.size()};
        desk& at = desk_of(channel_of(subject));
        const claim claimed = claim_for(at, heading);
        if (claimed.by != nullptr) {
            if (claimed.by->allocates) {
                claimed.by->contents = buffer(contents);
            } else {
                claimed.by->target.fill_from(contents);
            }
            return complete(*claimed.by, heading);
        }
        if (at.is_shut) [[unlikely]]
            return;
        arrival& record = make_record(from.id, subject);
        buffers_.provide(record.contents, contents.size());
        detail::copy_bytes(record.contents.data(), contents);
        hold(record, contents.size(), from);
        store(at, record, claimed.backlog_of);
    }

    /// `begun` is the sender's own; `serial` is 0 unless the message is only offered.
    void on_begin(sender& from, transfer& begun, topic subject, std::size_t size,
                  std::uint64_t serial);
    static void on_bytes(transfer& filled, bytes_view bytes) noexcept;
    void on_complete(transfer& done);
    void on_abort(transfer& withdrawn);

    /// Gives a new peer its first credit.
    std::size_t open_account(sender& from) noexcept;

    /// Renews the credit that the frames just read have used.
    void replenish(sender& from) {
        if (budget::is_low(from.account)) grant_credit(from);
    }

    /// `from` will send no more: ends its unfinished messages, and the receives they began to fill.
    void close_account(sender& from, const error& cause) noexcept;

    /// Tells the services, if any listen, that `peer` has gone: by an empty message from it, which
    /// thus follows all that it sent.
    void announce_departure(name peer);

    /// Fails the waits that departures have made hopeless.
    void fail_hopeless() noexcept;

private:
    /// One channel's queues.
    struct desk {
        posted_queue takers;
        posted_queue lookouts;
        arrival_queue arrivals;
        bool is_shut = false;
    };

    /// Who an arrival goes to. With neither, it is queued.
    struct claim {
        receive* by = nullptr;
        subscription* backlog_of = nullptr;
    };

    desk& desk_of(channel on) noexcept { return desks_[static_cast<std::size_t>(on)]; }

    arrival* oldest_for(const receive& wanted) {
        return static_cast<arrival*>(wanted.through != nullptr
                                         ? wanted.through->backlog.front()
                                         : desk_of(wanted.on).arrivals.oldest_for(wanted.key));
    }

    [[gnu::always_inline]] claim claim_for(desk& at, const envelope& heading) {
        while (posting* oldest = at.takers.oldest_for(pattern(heading.source, heading.tag))) {
            if (static_cast<taker*>(oldest)->persistent) {
                auto* stream = static_cast<subscription*>(oldest);
                return {static_cast<receive*>(stream->waiting.pop_front()), stream};
            }
            at.takers.erase(*oldest);
            if (auto* wanted = static_cast<receive*>(oldest); fits(heading, *wanted))
                return {wanted};
        }
        return {};
    }

    /// Fails `wanted` if not.
    static bool fits(const envelope& heading, receive& wanted) {
        if (wanted.allocates || heading.size <= wanted.target.size()) [[likely]]
            return true;
        fail_too_small(heading, wanted);
        return false;
    }

    /// Gives `wanted` a message that is in the queue or in a backlog, if it fits.
    [[gnu::always_inline]] void hand_over(arrival& record, receive& wanted) {
        const envelope heading{record.key.from, record.key.label, record.size()};
        if (!fits(heading, wanted)) return;
        if (record.incomplete != nullptr) [[unlikely]]
            return hand_over_part(record, wanted);
        desk_of(record.on).arrivals.erase(record);
        deliver(record, heading, wanted);
    }

    /// Completes `wanted` with a whole message that is in no queue.
    [[gnu::always_inline]] void deliver(arrival& record, const envelope& heading, receive& wanted) {
        buffer& contents = record.previewed ? *record.previewed : record.contents;
        if (!wanted.allocates) {
            wanted.target.fill_from(contents.bytes());
        } else if (record.previewed.use_count() > 1) [[unlikely]] {
            wanted.contents = buffer(contents.bytes());
        } else {
            wanted.contents = std::move(contents);
        }
        discard(record, heading.size);
        complete(wanted, heading);
    }

    static void complete(receive& wanted, const envelope& heading) noexcept {
        wanted.got = heading;
        wanted.box = nullptr;
        wanted.succeed();
    }

    void pay(sender& from, std::size_t size) {
        if (!budget_.spend(from.account, cost_of(size))) [[unlikely]]
            overdrawn();
    }

    arrival& make_record(name from, topic subject) {
        arrival& record = records_.make();
        record.key = pattern(from, tag_of(subject));
        record.on = channel_of(subject);
        record.sequence = ++arrived_;
        return record;
    }

    [[gnu::always_inline]] void store(desk& at, arrival& record, subscription* backlog_of) {
        if (backlog_of != nullptr) return backlog_of->backlog.insert_in_order(record);
        at.arrivals.insert(record);
        if (!at.lookouts.empty()) [[unlikely]]
            alert(record);
    }

    void hold(arrival& record, std::size_t size, sender& from) {
        const bool booked = budget_.hold(record.subject(), cost_of(size));
        record.held = booked ? arrival::charge::booked : arrival::charge::shared;
        if (booked) [[unlikely]]
            pause_if_crowded(from, record.subject());
    }

    void release(arrival& record, std::size_t size) {
        if (record.held == arrival::charge::none) return;
        budget_.release(record.subject(), cost_of(size), record.held == arrival::charge::booked);
        record.held = arrival::charge::none;
        if (!offers_.empty() || !throttled_.empty()) [[unlikely]]
            relieve(cost_of(size));
    }

    [[gnu::always_inline]] void discard(arrival& record, std::size_t size) {
        release(record, size);
        buffers_.reclaim(record.contents);
        records_.discard(record);
    }

    // lib/oob/mailbox.cpp: receives that wait, fail or are withdrawn.
    bool may_wait(receive& wanted);
    void place(arrival& record);
    void alert(const arrival& record);
    void fail(receive& wanted, const error& cause) noexcept;
    void cancel(receive& wanted) noexcept;
    template <class Visit>
    void for_each_waiting(desk& at, Visit visit);
    static void fail_too_small(const envelope& heading, receive& wanted);

    // lib/oob/mailbox_transfers.cpp: messages that arrive in pieces.
    void hand_over_part(arrival& record, receive& wanted);
    bool attach(transfer& part, receive& wanted);
    void detach(transfer& part);
    receive* abandon(transfer& part) noexcept;
    void start_over(receive& wanted);
    void take_in(transfer& part);

    // lib/oob/mailbox_flow.cpp: what senders are told.
    void grant_credit(sender& from);
    static void accept(transfer& offered);
    void pause_if_crowded(sender& from, topic subject);
    void relieve(std::size_t freed);
    [[noreturn]] static void overdrawn();

    roster* roster_;
    budget budget_;
    recycler<arrival> records_;
    buffer_recycler buffers_;
    std::array<desk, 2> desks_;
    std::uint64_t arrived_ = 0;
    detail::list<transfer, transfer> offers_;  ///< Those that wait for room.
    detail::list<sender, sender> throttled_;   ///< Those that are paused or short of credit.
    std::size_t freed_since_relief_ = 0;
};

}  // namespace sideband::oob
