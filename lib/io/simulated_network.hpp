#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <sideband/io/simulated_backend.hpp>

namespace sideband::io {

/// TCP in memory, on a clock that its owner advances.
class simulated_network final : public network {
public:
    simulated_network(const simulation_options& options, std::mt19937_64& random,
                      const time_point& now)
        : options_(&options), random_(&random), now_(&now) {}

    status listen(const address& where, socket_options options) override;
    status accept(int listener) override;
    status connect(const address& to, socket_options options) override;
    status receive(int socket, std::span<const writable_bytes> into) noexcept override;
    status send(int socket, std::span<const bytes_view> from) noexcept override;
    void stop_sending(int socket) noexcept override;
    void stop_listening(int /*listener*/) noexcept override {}
    std::size_t unacknowledged(int socket) noexcept override;
    address local_address(int socket) override { return listeners_.at(socket).where; }
    std::vector<interface> interfaces() override;

    std::array<int, 2> make_pair();
    void share(int socket) { ++sockets_.at(socket).holders; }
    void close(int descriptor) noexcept;

    /// When `descriptor` is next ready, as things stand.
    [[nodiscard]] time_point ready_at(int descriptor, interest wanted) const;

    /// The descriptors for which that may have changed since the last call.
    std::vector<int> take_changed() noexcept { return std::exchange(changed_, {}); }

    const traffic_count& count_traffic(const address& where) { return counts_[to_string(where)]; }
    void silence(const address& where) { silenced_.push_back(where); }
    void reset_connections();
    [[nodiscard]] std::size_t open_sockets() const noexcept { return sockets_.size(); }

private:
    struct segment {
        time_point arrives;
        std::vector<std::byte> bytes;
        std::size_t taken = 0;
    };

    /// One way of a connection. Its first buffer's worth of bytes may be at the receiver; the rest
    /// are still the sender's.
    struct direction {
        std::list<segment> segments;
        std::size_t bytes = 0;
        time_point ends = never;
        bool reader_closed = false;
    };

    struct connection {
        std::array<direction, 2> from_side;
        time_point opens;
        time_point fails = never;
        int failure = 0;
        std::array<int, 2> descriptors{-1, -1};
        bool is_ideal = false;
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
        std::deque<std::shared_ptr<connection>> backlog;
    };

    void touch(const connection& link);
    static void count_write(const socket_end& end, std::size_t size);
    status open(std::shared_ptr<connection> link, std::size_t side);
    void reset(connection& link);
    [[nodiscard]] std::size_t arrived(const direction& way) const;
    time_point after_delay(const connection& over);
    bool happens(double chance);
    std::size_t shortened(const connection& over, std::size_t size);

    const simulation_options* options_;
    std::mt19937_64* random_;
    const time_point* now_;
    std::map<int, socket_end> sockets_;
    std::map<int, listening> listeners_;
    std::unordered_map<std::string, int> listening_at_;
    std::map<std::string, traffic_count> counts_;
    std::vector<int> changed_;
    std::vector<address> silenced_;
    int next_descriptor_ = 3;
    std::uint16_t next_port_ = 32768;
};

}  // namespace sideband::io
