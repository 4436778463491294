#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sideband/core/time.hpp>
#include <sideband/cr/manifest.hpp>

/// What is asked of checkpoints, and what they answer; docs/checkpoints.md describes them.
namespace sideband::cr {

/// The status of a job that was ended after a checkpoint: EX_TEMPFAIL.
inline constexpr int preempted_status = 75;

/// What a job does about the snapshots that its directory already holds.
enum class resumption : std::uint8_t {
    refuse,    ///< There must be none.
    if_any,    ///< It restarts from the newest whole one, or starts fresh if there never was one.
    required,  ///< The same, but there must be one.
};

/// What `policy::checkpointer` may be.
std::vector<std::string> checkpointer_names();

/// How one job is checkpointed. Its manifests record the choices up to `notes`.
struct policy {
    /// Reads those back. Throws `invalid_argument` for a value that makes no sense.
    static policy recorded_in(const manifest& snapshot);

    [[nodiscard]] std::map<std::string, std::string> record() const;

    /// From the end of one checkpoint to the start of the next.
    std::optional<duration> every;

    /// How many snapshots stay in the directory.
    int keep = 2;

    /// How long ranks have to reach a point, and then to drain and to run their hooks.
    duration timeout = std::chrono::seconds(30);

    /// Whether the job goes on while a copy of its state is written.
    bool in_background = false;

    std::string checkpointer = "state";

    /// The launcher's own, to find in the manifest.
    std::map<std::string, std::string> notes;

    std::string directory;
    resumption resume = resumption::refuse;

    /// Restarts from this one and no other.
    std::optional<snapshot_number> snapshot;

    /// Prints the process ids of the restored ranks, and holds each until it gets SIGCONT.
    bool waits_for_debugger = false;
};

/// What the job does once its snapshot is safe.
enum class afterwards : std::uint8_t {
    proceed,
    terminate,  ///< It ends with `preempted_status`.
    stop,       ///< Its ranks get SIGSTOP, and go on at SIGCONT.
};

/// No rank begins one until all have ended the last, except that it may write once it has itself
/// suspended.
enum class phase : std::uint8_t { entry, drain, suspend, write, resume };

inline constexpr std::array phase_names{"entry", "drain", "suspend", "write", "resume"};

/// The time of each phase.
using timing = std::array<duration, phase_names.size()>;

struct timing_options {
    int rank = any_rank;        ///< Whose own times are wanted too.
    bool has_barriers = false;  ///< Whether phases are kept from overlapping.
};

struct report {
    snapshot_number snapshot = 0;
    std::string path;
    std::uint64_t size_bytes = 0;
    duration total{};  ///< From the request until the snapshot was committed and the job resumed.
    timing phases{};   ///< Until the last rank was done. In the background, `write` is the copy.
    std::optional<timing> of_rank;  ///< Until the rank that was asked about was.
};

/// How far the present checkpoint or restart has come.
struct progress {
    std::optional<phase> in;  ///< Empty if there is none.
    int ranks_done = 0;
    int ranks = 0;
};

}  // namespace sideband::cr
