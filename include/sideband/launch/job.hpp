#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <sideband/core/task.hpp>
#include <sideband/launch/job_state.hpp>

namespace sideband {

namespace oob {
class lease;
class rpc;
}  // namespace oob

class job_events;

/// A handle on a job, which may be copied and must not be used after its launcher has gone. The job
/// runs on without one; the head remembers a finished job for as long as one exists.
class job {
public:
    /// \private
    job(oob::rpc& over, std::shared_ptr<oob::lease> claim, job_id id, int size) noexcept
        : rpc_(&over), claim_(std::move(claim)), id_(id), size_(size) {}

    [[nodiscard]] job_id id() const noexcept { return id_; }
    [[nodiscard]] int size() const noexcept { return size_; }

    /// The name of one rank, to send to.
    [[nodiscard]] name rank(int number) const noexcept { return {id_, number}; }

    /// The set of its ranks, to receive from or to read.
    [[nodiscard]] name all() const noexcept { return {id_, any_rank}; }

    /// Ends when each rank runs its program. If one cannot, this throws the system's error, and the
    /// job meets that failure as it would any other. Fails with `invalid_argument` if it has been
    /// started or ended already.
    task<> start() const;

    /// Ends when every rank has ended and all of its output has been written where it is pulled to.
    /// A job that failed is a result, and no error. Cancelling leaves it running.
    task<job_result> wait() const;

    /// Every event of the job, from its first.
    [[nodiscard]] job_events events() const;

    /// SIGTERM, and SIGKILL after the job's grace, for the job or one rank and their process
    /// groups. It ends once SIGTERM is on its way. A rank that is ended alone does not count as a
    /// failure. Fails with `not_found` if there is no such rank.
    task<> terminate(int rank = any_rank) const;

    /// Sends a signal to the same, and does no more than that. It fails in the same way, or with
    /// `invalid_argument` for a bad number or before `start`.
    task<> signal(int number, int rank = any_rank) const;

    /// Asks each rank what it is waiting for. One that does not answer soon is reported as busy.
    task<std::vector<rank_status>> status() const;

private:
    friend job_events;

    oob::rpc* rpc_;
    std::shared_ptr<oob::lease> claim_;
    job_id id_;
    int size_;
};

/// What `job::events` gives. It is a handle on the job too.
class job_events {
public:
    /// \private
    explicit job_events(job of);

    /// Empty once every rank has ended and its output is complete. Cancelling loses nothing. Of
    /// several tasks, one gets each event.
    task<std::optional<rank_event>> next();

private:
    job job_;
    std::deque<rank_event> waiting_;
    std::uint64_t fetched_ = 0;
};

}  // namespace sideband
