#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include <sideband/core/operation.hpp>
#include <sideband/oob/arrival_queue.hpp>
#include <sideband/oob/budget.hpp>
#include <sideband/oob/message.hpp>
#include <sideband/oob/outbox.hpp>
#include <sideband/oob/posted_queue.hpp>

/// The records that a `mailbox` works on.
namespace sideband::oob {

class mailbox;
struct lookahead;
struct sender;
struct subscription;
struct transfer;

/// A message that has not been handed to the application.
struct arrival : queued {
    enum class charge : std::uint8_t { none, shared, booked };

    buffer contents;
    std::shared_ptr<buffer> previewed;  ///< Where the contents go once they have been peeked at.
    transfer* incomplete = nullptr;
    channel on = channel::user;
    charge held = charge::none;

    [[nodiscard]] topic subject() const noexcept { return make_topic(on, key.label); }
    [[nodiscard]] inline std::size_t size() const noexcept;
};

/// What takes messages: one receive, or a subscription.
struct taker : posting {
    taker(channel where, pattern accepted, bool stays) noexcept : on(where), persistent(stays) {
        key = accepted;
    }

    mailbox* box = nullptr;  ///< Null unless it is in progress.
    channel on;
    bool persistent;
};

/// One receive. It fills the user's memory or, if it `allocates`, is given a buffer.
struct receive : taker, completion {
    receive(channel where, pattern accepted) noexcept
        : taker(where, accepted, false), allocates(true) {}

    template <receivable Memory>
    receive(channel where, pattern accepted, Memory&& memory)
        : taker(where, accepted, false), target(room_in(std::forward<Memory>(memory))) {}

    receive(receive&&) noexcept = default;
    ~receive() {
        if (box != nullptr) [[unlikely]]
            drop();
    }

    /// Ends it as cancelled, unless it has begun to fill the user's memory.
    void withdraw() noexcept;

    [[nodiscard]] message take_message() noexcept {
        return {got.source, got.tag, std::move(contents)};
    }

    room target;
    buffer contents;
    envelope got;
    transfer* filling = nullptr;
    subscription* through = nullptr;  ///< Set if it is a subscription's `next`.
    bool allocates = false;
    bool cancel_wanted = false;

private:
    void drop() noexcept;
};

/// A receive that outlives the call that began it. It is listed until its outcome is taken, since
/// until then a checkpoint must save its message.
struct posted_receive : receive, detail::hook<posted_receive> {
    using receive::receive;

    [[nodiscard]] envelope take_envelope() noexcept {
        hook<posted_receive>::unlink();
        return got;
    }
};

/// A receive that stays posted, and keeps what it takes until it is asked for it.
struct subscription : taker {
    subscription(channel where, pattern accepted) noexcept : taker(where, accepted, true) {}
    subscription(subscription&&) = delete;
    ~subscription();

    detail::list<queued, queued> backlog;
    detail::list<posting, posting> waiting;  ///< Receives, as is the next list.
    detail::list<posting, posting> filling;
};

/// A message whose envelope is here, but not yet all of its bytes. It is matched like any other,
/// unless it is set aside. The bytes go to its receive's memory, or else to its record, or nowhere
/// if it has no record.
struct transfer : detail::hook<transfer> {
    sender* from = nullptr;
    arrival* record = nullptr;
    receive* taken_by = nullptr;
    topic subject{};
    std::size_t size = 0;
    std::size_t filled = 0;
    std::uint64_t offer = 0;  ///< Its serial number, until it is accepted.
    bool is_aside = false;    ///< Its record is in no queue yet.

    [[nodiscard]] bool is_offer() const noexcept { return offer != 0; }
    [[nodiscard]] bool fills_user_memory() const noexcept {
        return taken_by != nullptr && !taken_by->allocates;
    }
};

/// One peer, as the receiving side knows it.
struct sender : detail::hook<sender> {
    sender(name peer, outbox& back) noexcept;
    sender(sender&&) = delete;
    ~sender();

    name id;
    outbox* replies;
    budget::account account;
    transfer split;  ///< A single-frame message that a read has cut in two.
    std::unordered_map<topic, transfer> transfers;
    std::unordered_set<topic> paused;
    bool is_inside_frame = false;  ///< So its next bytes are no header, whatever they look like.
    lookahead* resting = nullptr;  ///< Its transport, while that waits to be told to `read_on`.
};

/// Frames that a transport has in memory and has left undecoded, so that a receive can take its
/// message from there, and not by way of the queue.
struct lookahead : detail::hook<lookahead> {
    explicit lookahead(sender& source) noexcept : from(&source) {}

    /// `frames` has run out: points it at more, if more have come.
    virtual void refill() noexcept {}

    /// The same, but it may poll for a moment first.
    virtual void linger() noexcept {}

    /// Decodes `frames` for as long as receives are waiting for them.
    virtual void offer() noexcept {}

    /// A receive has taken the message that is half read.
    virtual void read_on() noexcept {}

    /// Decodes `frames` after all.
    virtual void settle() noexcept = 0;

    sender* from;
    bytes_view frames;

protected:
    lookahead(lookahead&&) = default;
    ~lookahead() = default;
};

inline std::size_t arrival::size() const noexcept {
    if (incomplete != nullptr) return incomplete->size;
    return previewed ? previewed->size() : contents.size();
}

}  // namespace sideband::oob
