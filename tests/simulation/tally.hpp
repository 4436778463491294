#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace simulation {

/// What a long run must be seen to do, or its checks would prove nothing.
enum class event : std::uint8_t {
    run,
    message,
    standing_receive,
    full_budget,
    withdrawn_send,
    cancelled_receive,
    collective,
    registry_change,
    watch_event,
    held_up_output,
    lost_peer,
    departure,
    checkpoint,
    background_checkpoint,
    shared_checkpoint,
    stop,
    preemption,
    failed_checkpoint,
    cancelled_checkpoint,
    audited_snapshot,
    abandoned_draft,
    restart,
    restored_backlog,
    finished_rank,
    fallback,
    cancelled_job,
    stall,
    reset,
    healing_partition,
    lasting_partition,
    killed_rank,
    killed_daemon,
    lost_relay,
    killed_launcher,
    power_cut,
    disk_error,
    replay,
};

inline constexpr auto event_names = std::to_array<std::string_view>({
    "runs of a job",
    "messages received",
    "  of them, by a receive that stood from earlier",
    "steps taken with the budget over half full",
    "sends withdrawn",
    "receives cancelled",
    "collectives, fences and gates passed",
    "registry changes",
    "watch events",
    "writers held up by a stalled reader",
    "ranks that were told of a lost peer",
    "departures heard of",
    "checkpoints that the launcher saw commit",
    "  of them, in the background",
    "checkpoints that ranks saw commit",
    "jobs stopped after a checkpoint",
    "jobs ended after a checkpoint",
    "checkpoints that failed",
    "requests for a checkpoint cancelled",
    "snapshots audited",
    "unfinished snapshots found",
    "restarts",
    "ranks restored with messages waiting",
    "ranks restored as finished",
    "restarts that passed over a damaged snapshot",
    "jobs terminated",
    "processes stalled",
    "connections reset",
    "partitions that healed",
    "partitions that lasted",
    "ranks killed",
    "daemons killed",
    "daemons with no ranks killed or cut off",
    "launchers killed",
    "power cuts",
    "disk errors",
    "seeds replayed to the same digest",
});

static_assert(event_names.size() == static_cast<std::size_t>(event::replay) + 1);

struct tally {
    void add(event which, std::uint64_t times = 1) {
        counts.at(static_cast<std::size_t>(which)) += times;
    }

    std::array<std::uint64_t, event_names.size()> counts{};
};

}  // namespace simulation
