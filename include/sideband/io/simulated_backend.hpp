#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <sideband/io/backend.hpp>

namespace sideband::io {

struct simulation_options {
    std::uint64_t seed = 1;
    duration min_delay{};  ///< Of each transfer and connection.
    duration max_delay = std::chrono::microseconds(300);

    /// How far reading the clock moves it on, so that time slices and spins come to an end. With 0,
    /// work takes no time, and the loop must not spin.
    duration clock_step = std::chrono::microseconds(5);

    double short_transfer_chance = 0.3;
    double reset_chance = 0;                                    ///< At each send.
    std::size_t socket_buffer_bytes = std::size_t{128} << 10U;  ///< At each end, each way.
    std::vector<interface> interfaces;                          ///< Loopback, if empty.
    std::vector<std::string> environment;
};

/// A backend with a virtual clock and a TCP-like network in memory. The seed decides every delay
/// and fault, so a run repeats exactly. Like TCP, it resets a connection that is closed with input
/// unread, and whatever had not yet arrived is then lost.
class simulated_backend : public backend {
public:
    static std::unique_ptr<simulated_backend> make(simulation_options options = {});

    /// From now on, connections to `where` get no answer.
    virtual void silence(const address& where) = 0;

    /// Resets every connection that exists.
    virtual void reset_connections() = 0;

    /// Counting each end.
    [[nodiscard]] virtual std::size_t open_sockets() const noexcept = 0;

    /// All that has been logged.
    [[nodiscard]] virtual const std::string& log() const noexcept = 0;
};

}  // namespace sideband::io
