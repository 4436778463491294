#pragma once

#include <memory>
#include <vector>

#include <sideband/io/loop.hpp>
#include <sideband/iof/client.hpp>
#include <sideband/launch/job.hpp>
#include <sideband/launch/job_spec.hpp>
#include <sideband/launch/session.hpp>
#include <sideband/registry/client.hpp>

namespace sideband {

namespace launch {
class access;
}

/// Starts and controls jobs; docs/launcher.md describes it. The calls are the same, with the same
/// results and errors, for the process that is the head, for a rank and for an outside tool.
class launcher {
public:
    /// Makes this process a head, with a daemon for this host. It forks a small helper, so make it
    /// before the program has grown large.
    explicit launcher(io::loop& loop);

    /// Reaches a running head as a tool. Only its owner can.
    launcher(io::loop& loop, const launch::session& running);

    explicit launcher(std::unique_ptr<launch::access> way) noexcept;

    launcher(launcher&&) = delete;

    /// A head kills whatever still runs, and waits until it has gone.
    ~launcher();

    /// Makes a job that has a name but no processes, so that readers can be attached before
    /// `start`. It inherits the caller's environment and directory.
    task<job> create(job_spec spec);

    /// `create` and then `start`.
    task<job> launch(job_spec spec);

    /// A handle on a job that the head knows. Fails with `not_found`.
    task<job> find(job_id id);

    task<std::vector<job_summary>> jobs();

    /// Terminates every job, waits for them and their output, and stops the daemons. A later job
    /// starts them again.
    task<> shutdown();

    /// The same for one job, and the daemons that no other job has used.
    task<> shutdown(const job& only);

    [[nodiscard]] iof::client& iof() noexcept;
    [[nodiscard]] registry::client registry() noexcept;

private:
    std::unique_ptr<launch::access> access_;
};

}  // namespace sideband
