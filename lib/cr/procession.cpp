#include "procession.hpp"

#include <fmt/format.h>

#include <sideband/core/combine.hpp>
#include <sideband/core/text.hpp>

#include "parking.hpp"

namespace sideband::cr {
namespace {

error blame_rank(name rank, const error& cause) {
    return {cause.code(), fmt::format("rank {}: {}", rank.rank, cause.what()), rank};
}

}  // namespace

/// Carries the orders and answers of the entry phase between the ranks and a `parking`.
class procession::muster {
public:
    explicit muster(procession& owner)
        : owner_(&owner),
          state_(owner.job_->size()),
          waiting_(static_cast<std::size_t>(owner.job_->size())),
          tasks_(owner.loop(), duty::service) {
        for (const int rank : owner.ranks_) tasks_.spawn(escort({owner.job_->id(), rank}));
        tasks_.spawn(watch_job());
    }

    task<> complete() {
        while (!failure_ && state_.unsettled() != 0) co_await changed_.wait();
        if (failure_) throw error(*failure_);
    }

    [[nodiscard]] error lateness(duration limit) const {
        const std::vector<int> late = state_.stragglers();
        std::string text = fmt::format("{} reached no quiesce_point within {}",
                                       detail::name_ranks(late), format_duration(limit));
        if (const std::vector<int> others = state_.released(); !others.empty() && others != late)
            text += fmt::format(", with {} let run on to help", detail::name_ranks(others));
        return {
            errc::timed_out, text,
            late.empty() ? std::nullopt : std::optional(name{owner_->job_->id(), late.front()})};
    }

private:
    struct parked_rank {
        std::uint64_t stride = 0;
        condition released;
    };

    task<> escort(name rank) {
        parked_rank& own = waiting_[static_cast<std::size_t>(rank.rank)];
        for (;;) {
            const parking::moment asked_at = state_.now();
            const park_order order{std::exchange(own.stride, 0)};
            const auto answer = co_await as_result(owner_->rpc_->call(rank, order));
            if (!answer) {
                // One that has left will be seen to finish or to die.
                if (answer.code() == errc::not_supported) fail(blame_rank(rank, answer.error()));
                co_return;
            }
            if (answer->is_parked) {
                state_.on_parked(rank.rank, *answer);
                check_for_impasse();
                owner_->note_done(rank.rank);
                note_change();
                while (own.stride == 0) co_await own.released.wait();
                continue;
            }
            release(state_.on_blocked(rank.rank, *answer, asked_at));
            if (const auto asked = state_.begin_survey(rank.rank, *answer, asked_at))
                co_await survey(*asked);
        }
    }

    void check_for_impasse() {
        const std::vector<int> askers = state_.askers_in_the_way();
        if (askers.empty()) return;
        fail(error(
            errc::deadlock,
            fmt::format("{} can reach no quiesce_point without {}, which is waiting in "
                        "checkpoint(): call that in every rank, or use request_checkpoint",
                        detail::name_ranks(state_.stragglers()), detail::name_ranks(askers))));
    }

    task<> survey(std::vector<int> parked) {
        std::map<int, std::vector<int>> senders;
        scope queries(owner_->loop(), duty::service);
        for (const int rank : parked) queries.spawn(ask_senders(rank, senders[rank]));
        co_await queries.join();
        release(state_.end_survey(senders));
    }

    task<> ask_senders(int rank, std::vector<int>& into) {
        const name who{owner_->job_->id(), rank};
        auto answer = co_await as_result(owner_->rpc_->call(who, backlog_query{}));
        if (answer) into = std::move(*answer);
    }

    void release(const std::vector<parking::release>& chosen) {
        for (const parking::release& each : chosen) {
            parked_rank& own = waiting_[static_cast<std::size_t>(each.rank)];
            own.stride = each.stride;
            own.released.notify_all();
        }
    }

    task<> watch_job() {
        for (subject& job = *owner_->job_;;) {
            for (int rank = 0; rank < job.size(); ++rank) {
                if (job.has_finished(rank)) state_.on_finished(rank);
            }
            if (const auto why = job.obstacle(false)) fail(error(errc::not_supported, *why));
            note_change();
            co_await job.changed().wait();
        }
    }

    void note_change() {
        owner_->progress_.ranks_done = owner_->progress_.ranks - state_.unsettled();
        changed_.notify_all();
    }

    void fail(error cause) {
        if (!failure_) failure_ = std::move(cause);
        changed_.notify_all();
    }

    procession* owner_;
    parking state_;
    std::vector<parked_rank> waiting_;
    std::optional<error> failure_;
    condition changed_;
    scope tasks_;
};

procession::procession(oob::rpc& over, subject& job, int timed_rank)
    : rpc_(&over), job_(&job), timed_rank_(timed_rank), progress_{.ranks = job.size()} {
    if (timed_rank != any_rank) rank_times_.emplace();
    count_ranks();
}

void procession::count_ranks() {
    ranks_.clear();
    finished_.clear();
    for (int rank = 0; rank < job_->size(); ++rank)
        (job_->has_finished(rank) ? finished_ : ranks_).push_back(rank);
}

void procession::begin(phase next) {
    progress_.in = next;
    progress_.ranks_done = static_cast<int>(finished_.size());
    phase_began_ = loop().now();
}

void procession::end_phase() {
    times_.at(static_cast<std::size_t>(progress_.in.value())) = loop().now() - phase_began_;
}

void procession::note_done(int rank) {
    const auto index = static_cast<std::size_t>(progress_.in.value());
    end_phase();
    if (rank == timed_rank_) rank_times_.value()[index] = times_[index];
    ++progress_.ranks_done;
}

task<> procession::park_all(duration limit) {
    count_ranks();
    begin(phase::entry);
    muster gathering(*this);
    const result<> gathered = co_await as_result(with_timeout(gathering.complete(), limit));
    if (gathered.code() == errc::timed_out) throw gathering.lateness(limit);
    gathered.throw_if_failed();
    count_ranks();
}

task<> procession::follow(int rank, const step& act, duration limit) {
    const name who{job_->id(), rank};
    const result<> done = co_await as_result(with_timeout(act(who), limit));
    if (done.code() == errc::timed_out && loop().now() - phase_began_ >= limit) {
        throw error(errc::timed_out,
                    fmt::format("rank {} did not end the {} phase within {}", rank,
                                phase_names.at(static_cast<std::size_t>(progress_.in.value())),
                                format_duration(limit)),
                    who);
    }
    if (!done) throw blame_rank(who, done.error());
    note_done(rank);
}

task<> procession::lead(phase through, step act, duration limit) {
    begin(through);
    scope steps(loop(), duty::service);
    for (const int rank : ranks_) steps.spawn(follow(rank, act, limit));
    co_await steps.join();
}

task<> procession::resume(std::function<resume_order(int)> order_for, duration limit) {
    begin(phase::resume);
    const step act = [&](name rank) {
        const resume_order order = order_for(rank.rank);
        return rpc_->call(rank, order);
    };
    const auto attempt = [&](int rank) -> task<result<>> {
        co_return co_await as_result(follow(rank, act, limit));
    };
    std::vector<task<result<>>> attempts;
    attempts.reserve(ranks_.size());
    for (const int rank : ranks_) attempts.push_back(attempt(rank));
    const std::vector<result<>> outcomes = co_await when_all(attempts);
    // A rank may finish as soon as it has resumed, before its answer has left.
    for (const result<>& each : outcomes) {
        if (each.code() != errc::peer_lost) each.throw_if_failed();
    }
}

}  // namespace sideband::cr
