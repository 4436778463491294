#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/core/error.hpp>
#include <sideband/core/list.hpp>

namespace sideband::oob {

/// Who could still send to us, and who has gone.
class roster {
public:
    /// The departures that one reader has yet to take: in order, without the runtime's processes.
    struct backlog : detail::hook<backlog> {
        std::deque<name> names;
    };

    /// `job_size` is 0 if it is not known.
    roster(name self, int job_size) noexcept;
    roster(roster&&) = delete;
    ~roster();

    [[nodiscard]] name self() const noexcept { return self_; }
    [[nodiscard]] int job_size() const noexcept { return job_size_; }

    /// A process that we have dealings with.
    void meet(name peer);

    /// Meets every rank of another job, which has no more.
    void meet_job(job_id job, int size);

    /// All that `peer` sent can now be received. `cause` is what those who name it will be told.
    void depart(name peer, const error& cause, bool said_goodbye);

    /// The other processes of `job` that are known and have not gone.
    [[nodiscard]] std::vector<name> living_in(job_id job) const;

    /// `job` has no processes beyond those that are known, unless one is met later.
    void depart_job(job_id job, const error& cause);

    /// Forgets a job that has gone, so that a long-lived process does not grow.
    void forget(job_id job);

    /// Null if `peer` has not gone. Otherwise its cause counts as told.
    const error* loss_of(name peer) noexcept;

    [[nodiscard]] bool has_gone(name peer) const noexcept;
    [[nodiscard]] bool said_goodbye(name peer) const noexcept;
    [[nodiscard]] bool was_told_of(name peer) const noexcept;

    /// The peer whose loss was told last.
    [[nodiscard]] std::optional<name> last_told() const noexcept { return last_told_; }

    /// Why nothing can ever be sent to or received from `peer`, if its name alone shows it.
    [[nodiscard]] std::optional<error> check_name(name peer) const;

    /// Why no other process of the set `from` can send again, if that is so.
    std::optional<error> hopeless(name from) {
        const bool plainly_alive =
            losses_.empty() && from.rank >= any_rank && (job_size_ == 0 || from.rank < job_size_) &&
            (from.job == self_.job || from.rank == any_rank || other_sizes_.empty());
        return plainly_alive ? std::nullopt : examine(from);
    }

    /// Puts in `unread` the departures that are not forgotten, and each later one while it lives.
    void report_to(backlog& unread);

    condition& changed() noexcept { return changed_; }

    /// Notes that the application is being given one of those. False if it had been before the
    /// snapshot that this run goes on from.
    bool give_out(name gone);

    /// The ranks of this job whose departures have been given out, for a snapshot.
    [[nodiscard]] std::vector<int> save_given_out() const;
    void restore_given_out(std::span<const int> ranks);

private:
    struct loss {
        error cause;
        bool said_goodbye = false;
        bool told = false;
    };

    std::optional<error> examine(name from);
    [[nodiscard]] bool is_sibling(name peer) const noexcept;

    name self_;
    int job_size_;
    int siblings_gone_ = 0;
    std::unordered_set<name> strangers_;  ///< Living peers that are not of our job.
    std::unordered_map<job_id, int> other_sizes_;
    std::unordered_map<name, loss> losses_;
    std::vector<name> departures_;
    detail::list<backlog, backlog> readers_;
    std::unordered_map<int, bool> given_out_;  ///< By rank: whether in an earlier run.
    std::optional<name> last_told_;
    condition changed_;
};

}  // namespace sideband::oob
