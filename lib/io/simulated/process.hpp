#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>

#include "readiness.hpp"
#include "world.hpp"

namespace sideband::io::simulated {

/// What unwinds a process that was killed. It is no `std::exception`, so that nothing handles it.
struct killed {};

/// A program on a strand. Once it is killed, nothing that it sends or writes has any effect, and
/// its next wait throws `killed`. Every signal but SIGSTOP and SIGCONT kills it.
class process {
public:
    process(simulated::world& in, int id, int host, world::program run, child_spec spec,
            std::array<int, 3> streams);

    [[nodiscard]] simulated::world& world() const noexcept { return *world_; }
    [[nodiscard]] int id() const noexcept { return id_; }
    [[nodiscard]] int host() const noexcept { return host_; }
    [[nodiscard]] const child_spec& spec() const noexcept { return spec_; }
    [[nodiscard]] int stream(std::size_t number) const { return streams_.at(number); }
    [[nodiscard]] bool is_killed() const noexcept { return fatal_signal_ != 0; }

    /// For its one loop.
    std::unique_ptr<backend> make_backend();

    void signal(int number);

    /// Its loop stands still until then, as if it were computing.
    void stall_until(time_point end) noexcept { busy_until_ = std::max(busy_until_, end); }

    /// Ends its present wait, for something other than a descriptor.
    void nudge();

    /// Is told how it ended.
    std::function<void(child_event::kind how, int value)> on_end;

    // For its backend.

    void arm(backend::token token, int descriptor, interest wanted);
    void disarm(backend::token token) noexcept { armed_.disarm(token); }
    std::size_t wait(time_point deadline, std::span<backend::token> ready);
    void reconsider(int descriptor);
    status send(int socket, std::span<const bytes_view> from) noexcept;

    /// Gives a descriptor for a file of the disk.
    int hold(disk::node_pointer file);

    /// Null for a socket or a pipe.
    [[nodiscard]] disk::node* file_at(int descriptor) const noexcept;
    void close(int descriptor) noexcept;

private:
    void live(const world::program& run) noexcept;
    [[nodiscard]] time_point next_turn(time_point deadline) const noexcept;
    time_point with_lag(time_point due) noexcept;

    simulated::world* world_;
    int id_;
    int host_;
    child_spec spec_;
    std::array<int, 3> streams_;
    readiness armed_;
    std::map<int, disk::node_pointer> files_;
    int last_file_ = 1 << 30;  ///< Beyond all sockets.
    int fatal_signal_ = 0;
    int polls_in_a_row_ = 0;
    bool is_stopped_ = false;
    bool is_nudged_ = false;
    time_point busy_until_;
    strand main_;
};

}  // namespace sideband::io::simulated
