#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include <sideband/core/settings.hpp>
#include <sideband/io/timers.hpp>
#include <sideband/oob/operations.hpp>
#include <sideband/oob/request.hpp>
#include <sideband/oob/secret.hpp>
#include <sideband/oob/streams.hpp>

namespace sideband {

struct endpoint_options {
    /// The number of ranks in the endpoint's job, if that is known. Without it anyone may yet
    /// connect, so wildcard receives never give up.
    int job_size = 0;

    /// To use in place of the loop's. They are copied.
    const sideband::settings* settings = nullptr;
};

/// Tag-matched messaging between named processes; docs/messaging.md states the guarantees.
///
/// An operation that names a peer fails with `peer_lost` once that peer has gone and all that it
/// sent has been read. After `close`, every operation fails with `closed`.
class endpoint {
public:
    /// Listens on `addresses`, a list such as "127.0.0.1:0,[::1]:0". Port 0 takes a free one, and a
    /// wildcard host stands for each interface that the settings allow. With none, it only dials.
    endpoint(io::loop& loop, name self, const secret& key, std::string_view addresses,
             endpoint_options options = {});
    endpoint(io::loop& loop, name self, const secret& key, std::span<const io::address> addresses,
             endpoint_options options = {});

    /// Without `close` first, peers see a crash and queued messages are lost. Requests and inboxes
    /// may be dropped later, but tasks that use the endpoint must have ended.
    ~endpoint();
    endpoint(endpoint&&) = delete;

    [[nodiscard]] name id() const noexcept { return station_->roster().self(); }
    [[nodiscard]] io::loop& loop() const noexcept { return *loop_; }

    /// Ends once the transport has the whole message, so that it travels even if the caller then
    /// computes. That is not an acknowledgement. Borrowed bytes must stay until it ends.
    /// Cancelled, it ends at once: as `cancelled` if the message was withdrawn whole, or with
    /// success if it will be delivered whole.
    template <sendable Bytes>
    oob::send_operation send(name to, tag label, Bytes&& bytes) {
        return {*station_, to, user(label), std::forward<Bytes>(bytes), until::written};
    }

    /// As `send`, but ends once the message is committed to the stream, and so suspends only under
    /// back-pressure. It leaves, with others, when the caller next suspends or flushes.
    template <sendable Bytes>
    oob::send_operation enqueue(name to, tag label, Bytes&& bytes) {
        return {*station_, to, user(label), std::forward<Bytes>(bytes), until::committed};
    }

    /// Ends once the transport has all that was enqueued. Fails with `peer_lost` if some of that
    /// was lost with a peer whose loss the caller has not been told of.
    task<> flush() { return station_->flush(); }

    /// Starts a `send` now. Borrowed bytes must stay until the request ends or is dropped.
    template <sendable Bytes>
    send_request post_send(name to, tag label, Bytes&& bytes) {
        auto state =
            station_->sends().make(user(label), std::forward<Bytes>(bytes), until::written);
        if (oob::peer* next_hop = station_->route(to, *state)) next_hop->post(*state);
        return send_request(std::move(state));
    }

    /// Gives the oldest message that fits. Cancelled, it consumes nothing. With a wildcard, it
    /// fails with `peer_lost` once all the other processes that it could match have gone.
    oob::receive_operation<message> recv(name from, tag_filter label) noexcept {
        return {*station_, oob::channel::user, {from, label}};
    }

    /// As `recv`, into one span or several. Too little room fails with `buffer_too_small`, and
    /// leaves the message queued. Once it has begun to fill, it cannot be cancelled.
    template <receivable Memory>
    oob::receive_operation<envelope> recv_into(name from, tag_filter label, Memory&& memory) {
        return {*station_, {from, label}, std::forward<Memory>(memory)};
    }

    /// Starts a `recv_into` now. If it is dropped half filled, the message goes back in the queue.
    /// The memory must stay until the request ends or is dropped.
    template <receivable Memory>
    recv_request post_recv(name from, tag_filter label, Memory&& memory) {
        auto state = station_->receives().make(oob::channel::user, oob::pattern(from, label),
                                               std::forward<Memory>(memory));
        station_->mailbox().enlist(*state);
        station_->post(*state);
        return recv_request(std::move(state));
    }

    /// Posts a receive that stays until its inbox is dropped.
    [[nodiscard]] inbox recv_persistent(name from, tag_filter label) {
        return {*station_, oob::channel::user, {from, label}};
    }

    /// Waits until the message that `recv` would give is all here, and shows it. It does not see
    /// messages that go straight to a posted receive.
    task<preview> peek(name from, tag_filter label);

    /// A `peek` of what has arrived by the last turn of the loop. It never fails for a lost peer.
    std::optional<preview> try_peek(name from, tag_filter label);

    /// A `recv` in the same way.
    std::optional<message> try_recv(name from, tag_filter label);

    /// Cancels each receive whose pattern lies within this one. Gives their count, without those
    /// that have begun to fill the caller's memory and so go on.
    std::size_t cancel_receives(name from, tag_filter label) noexcept {
        return station_->mailbox().withdraw_all(oob::channel::user, {from, label});
    }

    /// Tells of each peer that leaves or dies, from the first that is still remembered.
    [[nodiscard]] departure_stream departures();

    /// What another endpoint needs in order to dial this one.
    [[nodiscard]] const sideband::contact& contact() const noexcept { return station_->contact(); }

    /// Tells where a peer listens. Nothing is dialled until a message is sent.
    void set_contact(const sideband::contact& peer) { station_->set_contact(peer); }

    /// The same from text. Throws `invalid_argument` if that is no contact.
    void set_contact(std::string_view peer);

    /// Gives the time that `peer` took to accept a connection and prove itself, which it does only
    /// while its loop runs. Fails with `timed_out`, `unreachable` or `wrong_secret`.
    task<duration> ping(sideband::contact peer, duration limit);

    /// The same, for a peer whose address is known or can be looked up.
    task<duration> ping(name peer, duration limit);

    /// The same, for a contact as text.
    task<duration> ping(std::string_view peer, duration limit);

    /// Stops receiving, waits until every message, posted ones too, has reached its receiver's
    /// host, and says goodbye. Failed or cancelled, it still closes, and its error says how many
    /// bytes were left for whom.
    task<> close() { return station_->close(); }

    /// The connections that are open now.
    [[nodiscard]] std::size_t connections() const noexcept { return station_->connections(); }

    /// How much of the receive budget is taken.
    [[nodiscard]] std::size_t unreceived_bytes() const noexcept {
        return station_->mailbox().held_bytes();
    }

    /// For the services.
    /// \private
    [[nodiscard]] oob::station& station() const noexcept { return *station_; }

private:
    using until = oob::outgoing::until;

    static oob::topic user(tag label) noexcept { return make_topic(oob::channel::user, label); }

    io::loop* loop_;
    std::unique_ptr<oob::station> station_;
};

}  // namespace sideband
