#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <sideband/cr/policy.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/iof/client.hpp>
#include <sideband/launch/job.hpp>
#include <sideband/launch/job_spec.hpp>
#include <sideband/launch/launcher_options.hpp>
#include <sideband/launch/session.hpp>
#include <sideband/registry/client.hpp>

namespace sideband {

namespace launch {
class access;
}

/// Starts and controls jobs; docs/launcher.md describes it. The calls are the same, with the same
/// results and errors, for the process that is the head, for a rank and for an outside tool.
///
/// Its calls and a `job`'s fail with `peer_lost` if the head has gone. Cancelling one ends the
/// wait, and does not undo what the head has begun.
class launcher {
public:
    /// Makes this process a head, with a daemon for this host. It forks a small helper, so make it
    /// before the program has grown large. Other hosts get their daemons when a job first needs
    /// them.
    explicit launcher(io::loop& loop, launcher_options options = {});

    /// Reaches a running head as a tool. Only its owner can.
    launcher(io::loop& loop, const launch::session& running);

    /// \private
    explicit launcher(std::unique_ptr<launch::access> way) noexcept;

    launcher(launcher&&) = delete;

    /// A head kills whatever still runs, and waits until it has gone from this host. Daemons on
    /// other hosts do the same once they see it go; `shutdown` waits for them too.
    ~launcher();

    /// Makes a job that has a name but no processes, so that readers can be attached before
    /// `start`. It inherits the caller's environment and directory. If a daemon does not start,
    /// it fails with `unreachable`, naming the host and the cause.
    task<job> create(job_spec spec);

    /// `create` and then `start`.
    task<job> launch(job_spec spec);

    /// A handle on a job that the head knows. Fails with `not_found`.
    task<job> find(job_id id);

    /// Those that have not finished, and those on which somebody has a handle.
    task<std::vector<job_summary>> jobs();

    /// The failure of a job that a rank created, if no rank has been told of it by `start`, `wait`
    /// or `events`. Being ended on purpose is no failure. Ask once every job has finished.
    task<std::optional<job_result>> overlooked_failure();

    /// The head's hosts, and how far each one's daemon has come.
    task<std::vector<host_status>> hosts();

    /// The size of a job with one rank for each slot. It starts the daemons of hosts whose slots
    /// were not given, and fails as `create` does.
    task<int> slots();

    /// Lets a job be checkpointed, between `create` and `start`. If it is to restart, gives the
    /// snapshot; it must then have the id that it had. Fails with `conflict` if another job has the
    /// directory, or that holds snapshots which are not to be resumed from.
    task<std::optional<cr::snapshot_number>> enable_checkpoints(const job& of, cr::policy rules);

    /// Ends once the snapshot is durable. A failure leaves the job running, and earlier snapshots
    /// whole: `timed_out` names the ranks that reached no point, `not_supported` says why the job
    /// cannot be checkpointed, and `conflict` that a checkpoint is in progress; one that is to
    /// terminate waits for that instead. Cancelling it does not stop the checkpoint.
    task<cr::report> checkpoint(const job& of, cr::afterwards then = cr::afterwards::proceed,
                                cr::timing_options timed = {});

    /// Ends at once, and so can be asked beside `checkpoint`.
    task<cr::progress> checkpoint_progress(const job& of);

    /// Stops this process as Ctrl-Z would, and ends when it is continued. A head first tells its
    /// daemons, which would otherwise take its silence for death.
    task<> suspend();

    /// Terminates every job, waits for them and their output, and stops the daemons. A later job
    /// starts them again.
    task<> shutdown();

    /// The same for one job. It stops this host's daemon if no other job has used that, and the
    /// other hosts' if no other has used any of them.
    task<> shutdown(const job& only);

    /// Its routes end when the launcher is destroyed; drop subscriptions before that.
    [[nodiscard]] iof::client& iof() noexcept;

    /// The registry that all of the head's jobs share. The handle must not outlive the launcher.
    [[nodiscard]] registry::client registry() noexcept;

private:
    std::unique_ptr<launch::access> access_;
};

}  // namespace sideband
