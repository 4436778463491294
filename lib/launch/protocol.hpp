#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/launch/job_spec.hpp>
#include <sideband/launch/job_state.hpp>
#include <sideband/launch/launcher_options.hpp>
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
    std::optional<name> on_behalf_of;  ///< The rank that a daemon speaks for.
};

struct find_job {
    static constexpr std::string_view command = "job.find";
    using reply = job_facts;

    oob::lease::id_type lease = 0;
    job_id job = 0;
    bool is_handle = true;  ///< If not, the client only follows the job, and will never start it.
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

struct fetch_overlooked_failure {
    static constexpr std::string_view command = "job.overlooked";
    using reply = std::optional<job_result>;
};

struct list_hosts {
    static constexpr std::string_view command = "head.hosts";
    using reply = std::vector<host_status>;

    bool needs_slots = false;
};

struct shut_down {
    static constexpr std::string_view command = "head.shutdown";
    using reply = void;

    job_id job = any_job;
};

// From a rank to its daemon.

struct welcome {
    std::optional<name> parent;
    bool is_crowded = false;       ///< Its host has fewer CPUs than the job has ranks there.
    std::string shared_directory;  ///< Empty unless the whole job is on its host.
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

struct departure {
    int rank = 0;
    std::string how;
};

/// The head answers for any job, and a daemon for those that it runs.
struct fetch_departures {
    static constexpr std::string_view command = "job.departures";
    using reply = std::vector<departure>;

    job_id job = 0;
    std::uint64_t known = 0;
};

// From a rank to the head.

/// "I am about to fail, and that peer's loss may be why."
struct plead_loss {
    static constexpr std::string_view command = "rank.plead";
    using reply = void;

    name lost;
};

// From the head to a rank.

struct survey_rank {
    static constexpr std::string_view command = "rank.survey";
    using reply = oob::activity;
};

// From the head to daemons. All are notices, so that one copy can serve a whole branch.

/// An order whose end each daemon reports, unless `ticket` is 0.
template <class Order>
struct tracked {
    static constexpr std::string_view command = Order::command;
    using reply = void;

    std::uint64_t ticket = 0;
    job_id audience = 0;  ///< The job, if it goes to all of that job's daemons.
    Order order;
};

/// One daemon's share of the job that it is about to be told to prepare.
struct assign_ranks {
    static constexpr std::string_view command = "daemon.assign";
    using reply = void;

    job_id job = 0;
    std::vector<int> ranks;  ///< In order.
    std::string host;        ///< As in `placement`.
    int host_number = 0;     ///< Among the job's hosts, in order of their first ranks.
    int host_count = 1;
    std::string first_host;  ///< A name by which the others can reach it.
};

struct prepare_ranks {
    static constexpr std::string_view command = "daemon.prepare";

    job_id job = 0;
    job_order order;
    std::optional<name> parent;
};

struct start_ranks {
    static constexpr std::string_view command = "daemon.start";
    using reply = void;

    job_id job = 0;
    std::string image;  ///< For their placements.

    /// Two of the job's daemons have one host name, and so perhaps one /dev/shm.
    bool shares_machine = false;
};

struct signal_ranks {
    static constexpr std::string_view command = "daemon.signal";

    name targets;
    int number = 0;
};

/// The signal, unless it is 0, and then SIGKILL after the grace.
struct end_ranks {
    static constexpr std::string_view command = "daemon.end";

    name targets;
    int number = 0;
};

/// Passes on what these ranks have written so far.
struct drain_output {
    static constexpr std::string_view command = "daemon.drain";

    name targets;
};

/// Those that follow the last that the daemon was told.
struct note_departures {
    static constexpr std::string_view command = "daemon.departures";
    using reply = void;

    job_id job = 0;
    std::vector<departure> news;
};

struct forget_ranks {
    static constexpr std::string_view command = "daemon.forget";
    using reply = void;

    job_id job = 0;
};

/// For a job: only if no other has used the daemon.
struct stop_daemon {
    static constexpr std::string_view command = "daemon.stop";
    using reply = void;

    job_id job = any_job;
};

// From a daemon to the head. All are notices, which the tree combines.

struct report_ready {
    static constexpr std::string_view command = "head.ready";
    using reply = void;

    contact own;
    int cpus = 0;
    std::string machine;  ///< What its host calls itself.
};

/// One of its children has gone, or never came.
struct report_lost {
    static constexpr std::string_view command = "head.lost";
    using reply = void;

    int daemon = 0;
    std::string why;
};

struct report_done {
    static constexpr std::string_view command = "head.done";
    using reply = void;

    std::uint64_t ticket = 0;
    std::optional<oob::fault> failure;
};

struct report_join {
    static constexpr std::string_view command = "head.join";
    using reply = void;

    contact own;
};

struct report_event {
    static constexpr std::string_view command = "head.event";
    using reply = void;

    job_id job = 0;
    rank_event event;
};

/// The link of a rank, or a tool, to its daemon has ended.
struct report_disconnect {
    static constexpr std::string_view command = "head.disconnect";
    using reply = void;

    name who;
    bool said_goodbye = false;
};

/// Asks for `note_departures`, from the first.
struct follow_departures {
    static constexpr std::string_view command = "head.follow";
    using reply = void;

    job_id job = 0;
};

/// Nothing of the job is left on this host.
struct report_cleared {
    static constexpr std::string_view command = "head.cleared";
    using reply = void;

    job_id job = 0;
};

/// A point that each daemon of a job comes to. The reports that lead up to it wait in each daemon
/// of the tree until all below have come that far, and then go on as one message.
struct milestone {
    enum class kind : std::uint8_t { order_done, started, joined, collective, cleared };

    job_id job = 0;  ///< If 0, there is nobody to wait for.
    kind what = kind::order_done;
    std::uint64_t number = 0;

    friend auto operator<=>(const milestone&, const milestone&) = default;
};

/// The entries of `all` after the first `known`.
template <class T>
std::vector<T> tail(const std::vector<T>& all, std::uint64_t known) {
    return {all.begin() + static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(known, all.size())),
            all.end()};
}

}  // namespace sideband::launch
