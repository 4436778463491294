#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sideband/core/name.hpp>
#include <sideband/core/time.hpp>
#include <sideband/oob/activity.hpp>
#include <sideband/registry/collective_wait.hpp>

namespace sideband {

/// A step in a rank's life. Each rank has `started` and then `exited` or `signalled`, or else
/// `failed_to_start`. Each has `output_complete` too, which may come before its end or after it.
struct rank_event {
    enum class kind : std::uint8_t { started, failed_to_start, exited, signalled, output_complete };

    int rank = 0;
    kind what = kind::started;
    int value = 0;      ///< The process id, errno, exit code or signal.
    std::string cause;  ///< For an end: such as "exited with status 3".
};

/// What one rank is doing.
struct rank_status {
    int rank = 0;
    std::string host;
    int process_id = 0;
    std::string state;  ///< Such as "running", "has left the job" or "exited with status 3".
    bool is_running = false;

    /// Only for a rank that uses the library and whose loop answered.
    std::optional<oob::activity> activity;
    std::optional<registry::collective_wait> collective;
};

/// How a job ended.
struct job_result {
    static constexpr int timed_out = 124;

    /// 0, or the first failure's: its exit code, 128 plus its signal, 127 for a program that was
    /// not found, 126 for one that could not be run, `timed_out`, or 75 after a checkpoint that was
    /// to end it.
    int status = 0;

    std::string message;         ///< Names the rank, the host and the cause; empty on success.
    std::optional<int> culprit;  ///< The rank to blame.

    /// Whether it was terminated or timed out, even if a rank had failed before that.
    bool was_cut_short = false;

    /// After a timeout, what each rank was doing.
    std::vector<rank_status> stuck;

    [[nodiscard]] bool succeeded() const noexcept { return status == 0; }
};

enum class job_state : std::uint8_t { created, running, ending, finished };

std::string to_string(job_state state);

/// A row of `launcher::jobs`.
struct job_summary {
    job_id id = 0;
    std::optional<name> parent;
    std::vector<std::string> command;  ///< Of its first program.
    int size = 0;
    int running = 0;
    job_state state = job_state::created;
    duration age{};
};

/// Who waits for whom, as lines of text.
std::string describe(const std::vector<rank_status>& ranks, job_id job);

}  // namespace sideband
