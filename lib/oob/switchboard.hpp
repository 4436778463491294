#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <sideband/oob/endpoint.hpp>
#include <sideband/oob/station.hpp>

#include "acceptor.hpp"
#include "connection_limit.hpp"
#include "identity.hpp"
#include "neighbourhood.hpp"
#include "remote_peer.hpp"
#include "self_peer.hpp"

namespace sideband::oob {

error peer_lost(name peer, std::string_view how);

/// Keeps an endpoint's peers: finds or makes them, gives them their callers, and ends them.
class switchboard final : public station, acceptor::owner, runnable {
public:
    switchboard(io::loop& loop, name self, const secret& key,
                const std::vector<io::address>& addresses, int job_size, const settings& chosen);
    ~switchboard() override;

    void notice_departure(name who, std::string_view how) override;
    void forget_job(job_id job) override;
    [[nodiscard]] const sideband::contact& contact() const noexcept override {
        return self_.contact;
    }
    void set_contact(const sideband::contact& peer) override;
    task<duration> ping(sideband::contact peer) override;
    void for_each_send(const std::function<void(name, const outgoing&)>& visit) const override;
    [[nodiscard]] std::vector<name> correspondents() const override;
    task<> flush() override;
    task<> close() override;
    [[nodiscard]] std::size_t connections() const noexcept override;

    /// Whether there is a connection to `peer` that its kernel still answers on.
    [[nodiscard]] bool is_host_answering(name peer) const noexcept;

    /// `tell` is given each rank of this job that may have missed our last messages, before any
    /// task hears of the loss and could exit. It may send to the runtime.
    void on_severed(std::function<void(int)> tell) { tell_severed_ = std::move(tell); }

    // For images of the process.

    static switchboard& of(endpoint& owner) noexcept {
        return static_cast<switchboard&>(owner.station());
    }

    /// Drops its listeners, its peers and its secret, with no word to anyone. The mailbox stays.
    void detach();

    /// Listens again, as the present environment says. Its peers must have been detached too.
    void attach(const secret& key, std::string_view addresses);

    // For its peers.

    [[nodiscard]] const identity& self() const noexcept { return self_; }
    [[nodiscard]] scratch_space& scratch() noexcept { return scratch_; }
    [[nodiscard]] bool oversees(name peer) const noexcept override;
    task<sideband::contact> locate(name peer);

    /// Chooses the transport for a connection.
    std::unique_ptr<link> make_link(name peer, link_ends ends, handshake opened);

    /// Null for the runtime's links, which are never parked.
    connection_limit* limit_for(name peer) noexcept;

    /// Notified when bytes have been written, or a connection or a peer has ended.
    condition& progress() noexcept { return progress_; }

    /// Records a peer's loss. It is destroyed once the caller has suspended.
    void bury(remote_peer& lost, const error& cause, bool said_goodbye, std::size_t dropped_bytes);
    void report_undelivered(name peer, std::size_t bytes, const error& cause);

private:
    struct undelivered {
        name peer;
        std::string report;
        bool while_closing;
    };

    peer* find_route(name to, outgoing& message) override;
    answer standing(name caller) override;
    task<> admit(handshake exchange, note proof) override;
    void run() noexcept override { buried_.clear(); }

    void listen(const std::vector<io::address>& addresses);
    remote_peer* find(name peer) const noexcept;
    remote_peer& find_or_add(name peer);
    std::optional<error> check_addressee(name peer);
    std::optional<answer> judge(const note& proof);
    void record_departure(name peer, const error& cause, bool said_goodbye = false);

    // switchboard_close.cpp
    task<> take_leave(channel of);
    void throw_undelivered(std::error_code code = errc::peer_lost);
    void tear_down() noexcept;

    identity self_;
    scratch_space scratch_;
    std::optional<neighbourhood> neighbourhood_;  ///< Made with the first link on this host.
    connection_limit limit_;
    condition progress_;
    bool closing_ = false;
    std::vector<undelivered> undelivered_;
    std::function<void(int)> tell_severed_;
    std::optional<self_peer> loopback_;
    std::unordered_map<name, std::unique_ptr<remote_peer>> peers_;
    std::vector<std::unique_ptr<remote_peer>> buried_;
    std::optional<acceptor> acceptor_;  ///< Empty once closed.
};

}  // namespace sideband::oob
