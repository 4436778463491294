#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/name.hpp>

#include "../launch/program_of.hpp"

/// The requests that pass between the daemons that serve MPI programs and the head.
namespace sideband::pmi {

/// Where a job's ranks are.
struct job_layout {
    struct node {
        int daemon = 0;
        std::string host;
    };

    std::vector<node> nodes;   ///< In order of their first ranks.
    std::vector<int> node_of;  ///< By rank.
    std::vector<int> counts;   ///< Of each program's ranks.
    int universe_size = 0;     ///< The launcher's slots, or the job's size if that is more.

    [[nodiscard]] int program_of(int rank) const noexcept {
        return launch::program_index(counts, rank);
    }
};

/// A point at which all the daemons of some ranks exchange bytes.
struct meeting {
    enum class kind : std::uint8_t { barrier, fence, connect, disconnect };

    kind what = kind::barrier;
    std::vector<name> members;  ///< Sorted. Each is a rank or a whole job.

    friend auto operator<=>(const meeting&, const meeting&) = default;
};

// From a daemon to the head.

struct fetch_layout {
    static constexpr std::string_view command = "pmi.layout";
    using reply = job_layout;

    job_id job = 0;
};

/// The unfinished jobs that are known to run MPI programs.
struct job_list {
    std::uint64_t edition = 0;
    std::vector<job_id> jobs;
};

/// Waits for an edition after the `known` one.
struct watch_jobs {
    static constexpr std::string_view command = "pmi.jobs";
    using reply = job_list;

    std::uint64_t known = 0;
};

/// A rank has begun to rely on the others, or has finalized.
struct report_stage {
    static constexpr std::string_view command = "pmi.stage";
    using reply = void;

    name who;
    bool has_finalized = false;
};

/// Makes a job that has yet to start one with its parent, whose result then waits for it.
struct adopt_job {
    static constexpr std::string_view command = "pmi.adopt";
    using reply = void;

    name parent;
    job_id child = 0;
};

struct abort_job {
    static constexpr std::string_view command = "pmi.abort";
    using reply = void;

    name who;
    int status = 0;
    std::string cause;  ///< It follows "rank 3 on a".
};

/// The outcome comes as a `close_meeting`, so that one copy can serve a whole branch of the tree.
struct join_meeting {
    static constexpr std::string_view command = "pmi.meet";
    using reply = void;

    meeting at;
    std::string bytes;
};

/// The head passes it on to the owner's daemon, as a `give_rank_data`.
struct fetch_rank_data {
    static constexpr std::string_view command = "pmi.fetch";
    using reply = std::string;

    name owner;
};

// From the head to a daemon.

struct close_meeting {
    static constexpr std::string_view command = "pmi.met";
    using reply = void;

    meeting at;
    std::string bytes;               ///< Every daemon's, one after another.
    std::optional<job_id> finished;  ///< If set, the meeting has failed for want of this job.
};

/// What a rank has committed through PMIx. It waits until there is something.
struct give_rank_data {
    static constexpr std::string_view command = "pmi.give";
    using reply = std::string;

    name owner;
};

}  // namespace sideband::pmi
