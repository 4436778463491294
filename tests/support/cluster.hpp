#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <sideband/io/simulated_backend.hpp>
#include <sideband/oob/endpoint.hpp>

#include "support/expect.hpp"

namespace test {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

inline constexpr sb::tag one{1};
inline constexpr sb::tag two{2};

enum class medium : std::uint8_t { simulator, ipv4, ipv6, shared_memory, encrypted };

/// The endpoints of job 1, all on one loop.
class cluster {
public:
    explicit cluster(medium on, const sb::settings& given = {});
    explicit cluster(sb::io::simulation_options options, const sb::settings& given = {});

    /// Makes the next rank, with `settings` and `job_size` as they are now.
    sb::endpoint& add_stranger(std::string_view addresses);
    sb::endpoint& add_stranger() { return add_stranger(loopback_); }

    /// The same, and it swaps contacts with the others.
    sb::endpoint& add();

    sb::endpoint& operator[](int rank) { return *members_.at(static_cast<std::size_t>(rank)); }

    /// Destroys it without a goodbye.
    void crash(sb::endpoint& member);

    [[nodiscard]] std::string_view loopback() const noexcept { return loopback_; }
    [[nodiscard]] sb::io::simulated_backend& simulator() const;

    sb::io::loop loop;
    sb::settings settings;
    int job_size = 0;
    sb::secret key{"what every endpoint of a test knows"};

private:
    std::string_view loopback_ = "127.0.0.1:0";
    std::vector<std::unique_ptr<sb::endpoint>> members_;
};

using scenario = sb::task<> (*)(cluster&);

void run_on(medium on, scenario body);

/// The conformance tests: on each medium.
void run_everywhere(scenario body);

/// The same, for tests that spell out what travels.
void run_unencrypted(scenario body);

/// For tests of real processes or real memory: on loopback TCP, and on shared memory.
void run_on_this_host(scenario body);

/// Up to `max_noise` bytes that have no pattern, and differ with `variant`.
inline constexpr std::size_t max_noise = 64 * mib;
sb::bytes_view noise(std::size_t size, std::size_t variant = 0);

bool same(sb::bytes_view left, sb::bytes_view right);

/// Once this has ended, each has acted on all that the other had committed to the stream.
sb::task<> round_trip(sb::endpoint& one, sb::endpoint& other);

/// Ends when round trips no longer let `from` get anything more into `to`.
sb::task<> stalled(sb::endpoint& from, sb::endpoint& to);

/// Receives a message, and checks its contents.
sb::task<> receives(sb::endpoint& at, sb::name from, sb::tag_filter label, sb::bytes_view expected,
                    std::source_location where = std::source_location::current());
sb::task<> receives(sb::endpoint& at, sb::name from, sb::tag_filter label,
                    std::string_view expected,
                    std::source_location where = std::source_location::current());

/// Enqueues the variants 0 to `count - 1` of noise; and receives them, checking each.
sb::task<> send_series(sb::endpoint& from, sb::name to, sb::tag label, std::size_t count,
                       std::size_t size);
sb::task<> receive_series(sb::endpoint& at, sb::name from, sb::tag label, std::size_t count,
                          std::size_t size);

}  // namespace test
