#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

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

    mailbox(roster& peers, std::size_t budget_bytes) noexcept;
    mailbox(mailbox&&) = delete;
    ~mailbox();

    // What the application does.

    /// Completes `wanted` from the queue, its subscription's backlog or a transport's lookahead; or
    /// fails it; or leaves it waiting. `would_suspend` says that the caller would then suspend.
    void post(receive& wanted, bool would_suspend) {
        if (arrival* found = oldest_for(wanted)) return take_from_queue(*found, wanted);
        if (would_suspend && lookaheads_.empty() && partner_ != nullptr &&
            wanted.key.from.contains(partner_->from->id) && !is_awaited()) {
            partner_->linger();
        }
        if (take_ahead(wanted)) return;
        leave_waiting(wanted);
        if (would_suspend && !lookaheads_.empty() && !wanted.key.from.is_single()) canvass(wanted);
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

    /// Withdraws each receive that accepts no more than `within` does. Gives how many that ended.
    std::size_t withdraw_all(channel on, const pattern& within) noexcept;

    /// Fails the channel's receives, and from now on discards its messages.
    void shut(channel on) noexcept;

    /// Shows each of the user's waiting receives and peeks, and each unreceived message.
    void survey(const std::function<void(const pattern&)>& waiting,
                const std::function<void(const arrival&)>& unreceived);

    [[nodiscard]] std::size_t held_bytes() const noexcept { return budget_.held(); }

    // For checkpoints, which concern only the user's channel.

    void enlist(posted_receive& begun) noexcept { posted_.push_back(begun); }

    /// Shows each receive and peek for which a task is suspended.
    void for_each_awaited(const std::function<void(const pattern&)>& visit);

    /// The receives that wait now take nothing until `let_through`. Later ones are not affected.
    void hold_back() noexcept;

    /// Matches what has come since `hold_back`, as it would have been matched then.
    void let_through() noexcept;

    /// Lets in messages beyond the budget, until this many times the budget is held. 0 ends that.
    void set_overdraft(std::size_t budgets);

    /// Every message that has not been handed to the application. None may be arriving.
    buffer save_unreceived();

    /// Drops those, and puts saved ones in their place. Receives must be held back.
    void restore_unreceived(bytes_view saved);

    // For transports that leave frames undecoded.

    void show(lookahead& ahead) noexcept {
        if (!ahead.linked()) lookaheads_.push_back(ahead);
    }
    void hide(lookahead& ahead) noexcept {
        ahead.unlink();
        if (partner_ == &ahead) partner_ = nullptr;
    }

    /// The only one from which anything is expected soon, or null. A receive that finds nothing
    /// lingers on it, since a message that comes meanwhile needs no turn of the loop.
    void set_partner(lookahead* sole) noexcept { partner_ = sole; }

    [[nodiscard]] bool has_lookahead() const noexcept { return !lookaheads_.empty(); }

    /// How many receives have been given a message.
    [[nodiscard]] std::uint64_t deliveries() const noexcept { return deliveries_; }

    /// Whether a receive has begun to take a message, and waits for the rest.
    [[nodiscard]] bool is_filling() const noexcept { return !filling_.empty(); }

    /// Whether the user waits for a message that has not begun to arrive.
    [[nodiscard]] bool is_awaited() const noexcept {
        const desk& at = desks_[static_cast<std::size_t>(channel::user)];
        return !at.takers.empty() || !at.lookouts.empty();
    }

    // What a peer's frames do. Each throws `protocol_violation` if the peer had no right to.

    /// False, having done nothing, if the message would be queued and may not be.
    [[gnu::always_inline]] bool on_message(sender& from, topic subject, bytes_view contents,
                                           bool may_queue) {
        if (!budget::covers(from.account, cost_of(contents.size()))) [[unlikely]]
            overdrawn();
        const envelope heading{from.id, tag_of(subject), contents.size()};
        desk& at = desk_of(channel_of(subject));
        const claim claimed = claim_for(at, heading);
        if (claimed.by == nullptr && !may_queue && !at.is_shut) return false;
        budget_.spend(from.account, cost_of(contents.size()));
        if (claimed.by != nullptr) {
            copy_in(*claimed.by, heading, contents);
            return true;
        }
        if (at.is_shut) [[unlikely]]
            return true;
        arrival& record = make_record(from.id, subject);
        buffers_.provide(record.contents, contents.size());
        detail::copy_bytes(record.contents.data(), contents);
        hold(record, contents.size(), from);
        store(at, record, claimed.backlog_of);
        return true;
    }

    /// Whether a message that began now would be taken, or discarded.
    bool is_wanted(const sender& from, topic subject);

    /// `begun` is the sender's own; `serial` is 0 unless the message is only offered.
    void on_begin(sender& from, transfer& begun, topic subject, std::size_t size,
                  std::uint64_t serial);

    /// Must precede each message of a sender that has transfers, so that it passes none that has
    /// been set aside.
    void on_next_message(sender& from);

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

    /// Completes `wanted` with the very next frame of some lookahead, if that is a whole message
    /// which it would be given anyway. Everything else, errors too, is left to the decoder.
    [[gnu::always_inline]] bool take_ahead(receive& wanted) {
        lookahead* ahead = lookaheads_.front();
        while (ahead != nullptr && !wanted.key.from.contains(ahead->from->id))
            ahead = lookaheads_.after(*ahead);
        if (ahead == nullptr || ahead->frames.size() < frame_header::size) return false;
        sender& from = *ahead->from;
        const frame_header header = frame_header::read(ahead->frames.data());
        const bytes_view body = ahead->frames.subspan(frame_header::size);
        const pattern key(from.id, tag_of(header.subject));
        if (from.is_inside_frame || header.kind != frame_kind::message ||
            header.length > body.size() || channel_of(header.subject) != wanted.on ||
            !wanted.key.covers(key) ||
            (!wanted.allocates && header.length > wanted.target.size()) ||
            !from.transfers.empty() || !budget::covers(from.account, cost_of(header.length)) ||
            !is_next_in_line(wanted, key)) {
            return false;
        }
        budget_.spend(from.account, cost_of(header.length));
        copy_in(wanted, {from.id, key.label, header.length}, body.first(header.length));
        ahead->frames = body.subspan(header.length);
        if (ahead->frames.empty()) move_on(*ahead);
        return true;
    }

    bool is_next_in_line(const receive& wanted, const pattern& message) {
        desk& at = desk_of(wanted.on);
        if (at.takers.empty()) [[likely]]
            return wanted.through == nullptr && !at.is_shut;
        return at.takers.oldest_for(message) == wanted.through &&
               (wanted.through == nullptr || wanted.through->waiting.empty());
    }

    /// To the back, so that a wildcard receive takes from each sender in turn.
    void move_on(lookahead& spent) noexcept {
        spent.unlink();
        spent.refill();
        if (!spent.frames.empty()) lookaheads_.push_back(spent);
    }

    [[gnu::always_inline]] void copy_in(receive& wanted, const envelope& heading,
                                        bytes_view contents) {
        if (wanted.allocates) {
            wanted.contents.reset(contents.size(), contents.size());
            detail::copy_bytes(wanted.contents.data(), contents);
        } else {
            wanted.target.fill_from(contents);
        }
        complete(wanted, heading);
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

    void complete(receive& wanted, const envelope& heading) noexcept {
        ++deliveries_;
        wanted.got = heading;
        wanted.box = nullptr;
        wanted.succeed();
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
    void take_from_queue(arrival& record, receive& wanted);
    void leave_waiting(receive& wanted);
    bool may_wait(receive& wanted);
    void canvass(const receive& wanted) noexcept;
    void place(arrival& record);
    void alert(const arrival& record);
    void fail(receive& wanted, const error& cause) noexcept;
    void cancel(receive& wanted) noexcept;
    static void for_each_waiting(desk& at, const std::function<void(receive&)>& visit);
    static void fail_too_small(const envelope& heading, receive& wanted);

    // lib/oob/mailbox_transfers.cpp: messages that arrive in pieces.
    void hand_over_part(arrival& record, receive& wanted);
    bool attach(transfer& part, receive& wanted);
    void detach(transfer& part);
    receive* abandon(transfer& part) noexcept;
    static receive* take_taker(transfer& part) noexcept;
    void start_over(receive& wanted);
    bool find_memory(transfer& part) noexcept;
    void take_in(transfer& part);
    void bring_out(transfer& part);

    // lib/oob/mailbox_snapshot.cpp
    std::vector<arrival*> unreceived_after(std::uint64_t sequence);
    void drop_unreceived();

    // lib/oob/mailbox_flow.cpp: what senders are told.
    void grant_credit(sender& from);
    static void accept(transfer& offered);
    [[nodiscard]] bool has_room_for(const transfer& offered) const noexcept;
    void consider(transfer& offered);
    void pause_if_crowded(sender& from, topic subject);
    void relieve(std::size_t freed);
    [[noreturn]] static void overdrawn();

    roster* roster_;
    budget budget_;
    recycler<arrival> records_;
    buffer_recycler buffers_;
    std::array<desk, 2> desks_;
    detail::list<lookahead, lookahead> lookaheads_;
    lookahead* partner_ = nullptr;
    std::uint64_t arrived_ = 0;
    std::uint64_t deliveries_ = 0;
    detail::list<transfer, transfer> filling_;  ///< Those that a receive has taken.
    detail::list<transfer, transfer> offers_;   ///< Those that wait for room.
    detail::list<sender, sender> throttled_;    ///< Those that are paused or short of credit.
    std::size_t freed_since_relief_ = 0;
    detail::list<posted_receive, posted_receive> posted_;
    detail::list<posting, posting> held_back_;
    std::optional<std::uint64_t> held_since_;  ///< The number of the last arrival before that.
};

}  // namespace sideband::oob
