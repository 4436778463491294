#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sideband/core/time.hpp>
#include <sideband/launch/hosts.hpp>

namespace sideband {

/// Where a head's jobs run, and how its daemons get there.
struct launcher_options {
    /// If empty, this host. `localhost` and this host's own name need no agent.
    std::vector<host_entry> hosts;

    /// Called as `AGENT... HOST COMMAND...`, with the command quoted for a shell. If empty, ssh, or
    /// srun inside a Slurm allocation.
    std::vector<std::string> agent;

    /// The installed command on the other hosts.
    std::string daemon_program = "sideband";

    /// How many daemons the head, and each daemon, starts and talks to.
    int fan_out = 32;

    /// A host that stays silent is given up within this time. Daemons wait for a head that stands
    /// still, for as long as its kernel answers.
    duration heartbeat_timeout = std::chrono::seconds(30);

    /// How long an agent has to produce a daemon. If empty, the heartbeat timeout, but at least 5s.
    std::optional<duration> start_timeout;
};

/// One of a launcher's hosts.
struct host_status {
    enum class stage : std::uint8_t { idle, starting, ready, lost };

    host_entry host;  ///< With its slots filled in, once its daemon has told them.
    stage state = stage::idle;
    bool failed_to_start = false;  ///< Its daemon, the last time. The next job tries again.
};

}  // namespace sideband
