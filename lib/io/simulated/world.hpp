#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include <sideband/io/keeper.hpp>

#include "disk.hpp"
#include "network.hpp"
#include "timeline.hpp"

namespace sideband::io::simulated {

class process;

/// The launch agent: `rsh HOST ...` runs on the host of that number.
inline constexpr std::string_view remote_shell = "rsh";

/// How the hosts behave at present.
struct weather {
    duration max_lag{};         ///< Between a process becoming ready and its running.
    duration max_disk_delay{};  ///< Of each call.
    double disk_error_chance = 0;
};

/// Hosts on one network with one shared disk, and their processes, each of which runs a real loop.
/// The seed decides every delay and every turn, so a run repeats exactly. Work takes no time.
class world {
public:
    /// Gives the exit code. An exception that escapes is logged, and gives 1.
    using program = std::function<int(process& self)>;

    /// Of `given`, the clock step, the interfaces and the environment do not apply.
    /// `of_children` is what keepers start.
    world(simulation_options given, program of_children);
    world(world&&) = delete;
    ~world();

    /// `streams` are shared with it, and -1 stands for none.
    process& start(int host, program run, child_spec spec = {},
                   std::array<int, 3> streams = {-1, -1, -1});

    process& start_child(int host, child_spec spec, std::array<int, 3> streams) {
        return start(host, of_children_, std::move(spec), streams);
    }

    /// Gives one strand its turn. False if none will ever have one. Not from inside a process.
    bool step();

    /// Kills every process, and waits until they have gone. Not from inside one.
    void kill_all();

    /// Null once it has ended.
    [[nodiscard]] process* find(int id) const noexcept;
    [[nodiscard]] const std::map<int, std::unique_ptr<process>>& processes() const noexcept {
        return processes_;
    }

    /// Of every turn, and every byte that was sent.
    [[nodiscard]] std::uint64_t digest() const noexcept { return digest_; }
    void digest(std::uint64_t more) noexcept { digest_ = (digest_ ^ more) * 0x100'0000'01b3; }

    /// Changes to `descriptor` concern this process from now on.
    void watch(int descriptor, int id) { watchers_[descriptor] = id; }

    /// Tells each process of the changes to what it has armed.
    void pass_on_changes();

    const simulation_options options;
    simulated::weather weather;
    chance random;
    timeline time;
    fabric network;
    simulated::disk disk;
    std::uint64_t disk_calls = 0;
    std::uint64_t disk_errors = 0;

    /// Sessions and the like, which have unique paths and need not be durable.
    std::map<std::string, std::shared_ptr<buffer>> runtime_files;
    std::string log;

private:
    friend process;

    program of_children_;
    std::map<int, std::unique_ptr<process>> processes_;
    std::unordered_map<int, int> watchers_;
    int last_id_ = 0;
    int just_ended_ = 0;  ///< It cannot be destroyed on its own stack.
    std::uint64_t digest_ = 0;
};

}  // namespace sideband::io::simulated
