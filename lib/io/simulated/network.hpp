#pragma once

#include <array>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <sideband/io/simulated_backend.hpp>

#include "chance.hpp"

namespace sideband::io::simulated {

/// What has passed over the connections that one listener accepted.
struct traffic_count {
    std::size_t connections = 0;
    std::size_t writes_in = 0;
    std::size_t writes_out = 0;
    std::size_t bytes_in = 0;
    std::size_t bytes_out = 0;
    std::size_t rounds =
        0;  ///< The most times, on one connection, that a write out followed one in.
};

/// Hosts are numbered from 0, and this is the address of each.
address address_of(int host);

/// A partition: nothing passes between two hosts, or between one and all the others.
struct cut {
    static constexpr int all_others = -1;

    int one = 0;
    int other = all_others;
    time_point heals = never;

    [[nodiscard]] bool parts(std::array<int, 2> hosts) const noexcept;
};

/// TCP, Unix sockets and pipes in memory, on a clock that its owner advances. As a `network`, it is
/// that of host 0.
class fabric final : public network {
public:
    /// How long a connection outlives a cut that does not heal.
    static constexpr duration patience = std::chrono::seconds(8);

    fabric(const simulation_options& options, chance& random, const time_point& now)
        : options_(&options), random_(&random), now_(&now) {}

    status listen(const address& where, socket_options /*options*/) override {
        return listen_on(0, where);
    }
    status accept(int listener) override;
    status connect(const address& to, socket_options /*options*/) override {
        return connect_from(0, to);
    }
    status receive(int socket, std::span<const writable_bytes> into) noexcept override;
    status send(int socket, std::span<const bytes_view> from) noexcept override;
    void stop_sending(int socket) noexcept override;
    void stop_listening(int /*listener*/) noexcept override {}
    std::size_t unacknowledged(int socket) noexcept override;
    address local_address(int socket) override { return listeners_.at(socket).where; }
    std::vector<interface> interfaces() override;

    status listen_on(int host, const address& where);
    status connect_from(int host, const address& to);

    /// Two sockets that are connected to each other, with no delay and no faults.
    std::array<int, 2> make_pair();

    /// The socket now takes one more `close` to close.
    void share(int socket) { ++sockets_.at(socket).holders; }
    void close(int descriptor) noexcept;

    /// When `descriptor` is next ready, as things stand.
    [[nodiscard]] time_point ready_at(int descriptor, interest wanted) const;

    /// The descriptors for which that may have changed since the last call.
    std::vector<int> take_changed() noexcept { return std::exchange(changed_, {}); }

    /// Counts the connections that are made to `where` from now on.
    const traffic_count& count_traffic(const address& where) { return counts_[to_string(where)]; }
    void silence(const address& where) { silenced_.push_back(where); }
    void reset_connections();

    /// Resets one TCP connection, and says whether there was any.
    bool reset_some_connection();

    /// What it holds up arrives once it has healed.
    void partition(const cut& made);

    /// For connections that are yet to be made.
    void forget_partitions() noexcept { cuts_.clear(); }

    [[nodiscard]] std::size_t open_sockets() const noexcept { return sockets_.size(); }
    [[nodiscard]] std::size_t open_listeners() const noexcept { return listeners_.size(); }

private:
    struct segment {
        time_point arrives;
        std::vector<std::byte> bytes;
        std::size_t taken = 0;
    };

    /// One way of a connection. Over TCP, its first buffer's worth of bytes may be at the receiver,
    /// and the rest are still the sender's.
    struct direction {
        std::list<segment> segments;
        std::size_t bytes = 0;
        time_point ends = never;
        bool reader_closed = false;
        bool has_window = true;
    };

    struct connection {
        std::array<direction, 2> from_side;
        time_point opens;
        time_point fails = never;
        int failure = 0;
        std::array<int, 2> descriptors{-1, -1};
        std::array<int, 2> hosts{};
        time_point held_until;
        bool is_local = false;  ///< It has no delay, and is never reset from outside.
        bool is_ideal = false;  ///< Nor has it short transfers.
        traffic_count* count = nullptr;
        std::size_t last_writer = 1;
        std::size_t rounds = 0;
    };

    struct socket_end {
        std::shared_ptr<connection> link;
        std::size_t side = 0;
        int holders = 1;

        [[nodiscard]] direction& out() const { return link->from_side[side]; }
        [[nodiscard]] direction& in() const { return link->from_side[1 - side]; }
    };

    struct listening {
        address where;
        std::string key;
        std::deque<std::shared_ptr<connection>> backlog;
    };

    void touch(const connection& link);
    static void count_write(const socket_end& end, std::size_t size);
    status open(std::shared_ptr<connection> link, std::size_t side);
    static void make_local(connection& link) noexcept;
    void reset(connection& link);
    void sever(connection& link, const cut& by);
    [[nodiscard]] std::size_t arrived(const direction& way) const;
    time_point after_delay(const connection& over);
    std::size_t shortened(const connection& over, std::size_t size);

    const simulation_options* options_;
    chance* random_;
    const time_point* now_;
    std::map<int, socket_end> sockets_;
    std::map<int, listening> listeners_;
    std::unordered_map<std::string, int> listening_at_;
    std::map<std::string, traffic_count> counts_;
    std::vector<int> changed_;
    std::vector<address> silenced_;
    std::vector<cut> cuts_;
    int next_descriptor_ = 3;
    std::unordered_map<int, std::uint16_t> ports_taken_;  ///< By host.
};

}  // namespace sideband::io::simulated
