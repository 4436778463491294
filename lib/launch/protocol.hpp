#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/launch/job_spec.hpp>
#include <sideband/launch/job_state.hpp>
#include <sideband/oob/rpc.hpp>

/// The requests that pass between launchers, the head, daemons and ranks.
namespace sideband::launch {

/// A job's spec, with what it inherits from its creator.
struct job_order {
    job_spec spec;
    std::vector<std::string> environment;
    std::string directory;
};

struct job_facts {
    job_id id = 0;
    int size = 0;
};

// From a launcher to the head. A lease keeps the job known.

struct create_job {
    static constexpr std::string_view command = "job.create";
    using reply = job_facts;

    oob::lease::id_type lease = 0;
    job_order order;
};

struct find_job {
    static constexpr std::string_view command = "job.find";
    using reply = job_facts;

    oob::lease::id_type lease = 0;
    job_id job = 0;
};

struct start_job {
    static constexpr std::string_view command = "job.start";
    using reply = void;

    job_id job = 0;
};

struct wait_for_job {
    static constexpr std::string_view command = "job.wait";
    using reply = job_result;

    job_id job = 0;
};

struct fetch_events {
    static constexpr std::string_view command = "job.events";
    using reply = std::vector<rank_event>;

    job_id job = 0;
    std::uint64_t known = 0;
};

struct terminate_job {
    static constexpr std::string_view command = "job.terminate";
    using reply = void;

    name targets;
};

struct signal_job {
    static constexpr std::string_view command = "job.signal";
    using reply = void;

    name targets;
    int number = 0;
};

struct fetch_status {
    static constexpr std::string_view command = "job.status";
    using reply = std::vector<rank_status>;

    job_id job = 0;
};

struct list_jobs {
    static constexpr std::string_view command = "job.list";
    using reply = std::vector<job_summary>;
};

struct shut_down {
    static constexpr std::string_view command = "head.shutdown";
    using reply = void;

    job_id job = any_job;
};

// From a rank to the head.

struct welcome {
    std::optional<name> parent;
    bool is_crowded = false;  ///< Its host has fewer CPUs than the job has ranks there.
};

struct join_job {
    static constexpr std::string_view command = "rank.join";
    using reply = welcome;

    contact own;
};

struct locate_rank {
    static constexpr std::string_view command = "rank.locate";
    using reply = contact;

    name who;
};

/// "I am about to fail, and that peer's loss may be why."
struct plead_loss {
    static constexpr std::string_view command = "rank.plead";
    using reply = void;

    name lost;
};

struct departure {
    int rank = 0;
    std::string how;
};

struct fetch_departures {
    static constexpr std::string_view command = "job.departures";
    using reply = std::vector<departure>;

    job_id job = 0;
    std::uint64_t known = 0;
};

// From the head to a rank.

struct survey_rank {
    static constexpr std::string_view command = "rank.survey";
    using reply = oob::activity;
};

// From the head to a daemon.

struct prepare_ranks {
    static constexpr std::string_view command = "daemon.prepare";
    using reply = std::string;  ///< The host's name.

    job_id job = 0;
    job_order order;
};

struct start_ranks {
    static constexpr std::string_view command = "daemon.start";
    using reply = void;

    job_id job = 0;
};

struct signal_ranks {
    static constexpr std::string_view command = "daemon.signal";
    using reply = void;

    name targets;
    int number = 0;
};

/// The signal, unless it is 0, and then SIGKILL after the grace.
struct end_ranks {
    static constexpr std::string_view command = "daemon.end";
    using reply = void;

    name targets;
    int number = 0;
};

/// For a job: only if no other has used the daemon.
struct stop_daemon {
    static constexpr std::string_view command = "daemon.stop";
    using reply = void;

    job_id job = any_job;
};

// From a daemon to the head.

struct report_event {
    static constexpr std::string_view command = "head.event";
    using reply = void;

    job_id job = 0;
    rank_event event;
};

/// A rank's link to its daemon has ended.
struct report_disconnect {
    static constexpr std::string_view command = "head.disconnect";
    using reply = void;

    name who;
    bool said_goodbye = false;
};

/// Nothing of the job is left on this host.
struct report_cleared {
    static constexpr std::string_view command = "head.cleared";
    using reply = void;

    job_id job = 0;
};

}  // namespace sideband::launch
