#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/participant.hpp>
#include <sideband/cr/policy.hpp>

#include "../registry/protocol.hpp"

/// The requests of checkpoint and restart.
namespace sideband::cr {

// From a launcher or a rank to the head.

/// Gives the snapshot that the job will first try to restart from.
struct enable_request {
    static constexpr std::string_view command = "cr.enable";
    using reply = std::optional<snapshot_number>;

    job_id job = 0;
    policy rules;
    std::string origin;  ///< What the job's relative paths start from.
};

struct checkpoint_request {
    static constexpr std::string_view command = "cr.checkpoint";
    using reply = report;

    job_id job = 0;
    afterwards then = afterwards::proceed;
    timing_options timed;
    bool is_shared = false;  ///< Others like it may join it while the ranks are parking.
};

struct progress_request {
    static constexpr std::string_view command = "cr.progress";
    using reply = progress;

    job_id job = 0;
};

struct enrolment {
    bool has_directory = false;
    bool is_restarted = false;
    bool had_finished = false;
    bool needs_fence = false;  ///< Some of the modex has been restored.
};

/// "I am at `resume_point`." In a restart, the answer comes when all of it has been done.
struct enrol_request {
    static constexpr std::string_view command = "cr.enrol";
    using reply = enrolment;

    int process_id = 0;
};

/// From a rank that has lost a connection: its last messages to `rank` may not have arrived.
struct severed_notice {
    static constexpr std::string_view command = "cr.severed";
    using reply = void;

    int rank = 0;
};

// From the head to a daemon.

/// Fails unless the host sees the store with `token` at `directory`, and can use the checkpointer.
struct host_check {
    static constexpr std::string_view command = "cr.host";
    using reply = void;

    std::string directory;
    std::string token;
    std::string checkpointer;
    std::vector<std::string> environment;  ///< The head's, if the checkpointer has a check.
};

// From the head to a rank, in this order.

/// How a rank stands that has been told to park.
struct standing {
    bool is_parked = false;  ///< If not, it is blocked.
    std::uint64_t points = 0;
    std::vector<int> waits_for;
    bool waits_on_wildcard = false;
    bool waits_for_anyone = false;  ///< In a collective, or for something that it cannot name.
    bool is_guess = false;          ///< It is in no wait on the job, and may only be slow.
    bool is_inert = false;          ///< It seems that only another rank could get it going.
    bool is_asking = false;         ///< It is parked in `checkpoint()`.
};

/// Answered once the rank is parked or blocked.
struct park_order {
    static constexpr std::string_view command = "cr.park";
    using reply = standing;

    /// For one that is parked: it first runs on, by this many points at most.
    std::uint64_t stride = 0;
};

/// Gives the ranks from which it has messages that it has not received.
struct backlog_query {
    static constexpr std::string_view command = "cr.backlog";
    using reply = std::vector<int>;
};

struct drain_order {
    static constexpr std::string_view command = "cr.drain";
    using reply = void;

    std::string checkpointer;
    bool is_restart = false;
    std::vector<int> finished;
};

struct suspend_order {
    static constexpr std::string_view command = "cr.suspend";
    using reply = void;
};

/// In the background it gives nothing, and `collect_order` follows the resumption.
struct write_order {
    static constexpr std::string_view command = "cr.write";
    using reply = part;

    std::string directory;
    bool in_background = false;
};

/// In a restart, in place of the last two. It comes again if the snapshot proves damaged.
struct load_order {
    static constexpr std::string_view command = "cr.load";
    using reply = void;

    std::string directory;
    part files;  ///< None if the rank had finished.
};

/// The rank is not to resume until it has had SIGCONT.
struct hold_order {
    static constexpr std::string_view command = "cr.hold";
    using reply = void;
};

struct resume_order {
    static constexpr std::string_view command = "cr.resume";
    using reply = void;

    occasion outcome = occasion::proceed;
    duration step_limit = duration::max();       ///< For each hook and layer.
    std::vector<registry::modex_put> own_modex;  ///< What a restart has put in this rank's name.
};

struct collect_order {
    static constexpr std::string_view command = "cr.collect";
    using reply = part;
};

/// The snapshot that was written in the background has been committed, or given up.
struct conclude_order {
    static constexpr std::string_view command = "cr.conclude";
    using reply = void;
};

}  // namespace sideband::cr
