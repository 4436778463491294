#include <map>

#include <fmt/format.h>

#include <sideband/core/combine.hpp>
#include <sideband/core/pack.hpp>
#include <sideband/core/text.hpp>

#include "guardian.hpp"

namespace sideband::cr {
namespace {

template <class Order>
task<> fetch_part(oob::rpc& over, name rank, Order order, manifest& contents) {
    contents.ranks.at(static_cast<std::size_t>(rank.rank)) = co_await over.call(rank, order);
}

/// Steps that ranks begin before their phase does.
class head_start {
public:
    explicit head_start(io::loop& loop) noexcept : tasks_(loop, duty::service) {}

    void begin(name rank, task<> step) { tasks_.spawn(run(std::move(step), steps_[rank])); }

    task<> finish(name rank) {
        progress& awaited = steps_.at(rank);
        while (!awaited.outcome) co_await awaited.ended.wait();
        awaited.outcome->throw_if_failed();
    }

private:
    struct progress {
        std::optional<result<>> outcome;
        condition ended;
    };

    static task<> run(task<> step, progress& noted) {
        noted.outcome = co_await as_result(std::move(step));
        noted.ended.notify_all();
    }

    std::map<name, progress> steps_;
    scope tasks_;
};

}  // namespace

manifest guardian::describe_job() const {
    manifest contents;
    contents.checkpointer = rules_.checkpointer;
    contents.options = rules_.record();
    contents.ranks.resize(static_cast<std::size_t>(job_->size()));
    contents.programs = programs_;
    return contents;
}

task<> guardian::take(attempt& current) {
    const time_point asked_at = loop().now();
    check_job();
    const afterwards then = current.request.then;
    const timing_options timed = current.request.timed;
    const bool in_background = rules_.in_background && then == afterwards::proceed;
    const draft made = co_await store_.begin();
    manifest contents = describe_job();
    procession& ranks = procession_.emplace(*rpc_, *job_, timed.rank);
    const auto resume = [&ranks](occasion outcome, duration limit) {
        return ranks.resume([=](int /*rank*/) { return resume_order{outcome, limit}; }, limit);
    };

    result<> saved = co_await as_result(save(made, contents, in_background, timed.has_barriers));
    result<> resumed;
    if (saved && in_background) {
        resumed = co_await as_result(resume(occasion::proceed, rules_.timeout));
        saved = co_await as_result(commit(made, contents, true));
    } else if (!saved && ranks.progress().in == phase::entry) {
        // No hook has run, and the rank that is to blame may not answer for long.
        ranks.tell(resume_order{occasion::error});
    } else if (!saved) {
        resumed = co_await as_result(resume(occasion::error, rules_.timeout));
    }
    if (in_background) ranks.tell(conclude_order{});
    if (!saved) {
        job_file_.reset();
        co_await store_.abandon(made);
        throw error(saved.error());
    }

    const auto summary = [&] {
        return report{contents.number,       store_.path_of(contents.number),
                      contents.size_bytes(), loop().now() - asked_at,
                      ranks.times(),         ranks.rank_times()};
    };
    if (then == afterwards::stop) {
        co_await job_->stop_ranks();
        current.end(summary());
    }
    if (!in_background) {
        const bool goes_on = then != afterwards::terminate;
        const occasion outcome = goes_on ? occasion::proceed : occasion::terminate;
        const duration limit = then == afterwards::stop ? duration::max() : rules_.timeout;
        resumed = co_await as_result(resume(outcome, limit));
    }
    const report taken = summary();
    const auto answer = [&] {
        if (resumed) return current.end(taken);
        current.end(error(
            resumed.code(),
            fmt::format("snapshot {} was taken, but {}", taken.snapshot, resumed.error().what()),
            resumed.error().peer()));
    };
    // The launcher of a job that ends meanwhile does not stay for the answer.
    const auto answer_at_end = [&]() -> task<> {
        co_await await_end_of_job();
        answer();
    };
    co_await race(prune(), answer_at_end());
    answer();
    if (then == afterwards::terminate)
        job_->preempt(fmt::format("the job was ended after a checkpoint to {}", taken.path));
}

/// Leaves the ranks standing still. In the background, it commits nothing.
task<> guardian::save(const draft& made, manifest& contents, bool in_background,
                      bool has_barriers) {
    procession& ranks = procession_.value();
    co_await ranks.park_all(rules_.timeout);
    check_job();
    check_severed();

    const drain_order drain{.checkpointer = rules_.checkpointer, .finished = ranks.finished()};
    const procession::step to_drain = [&](name rank) { return rpc_->call(rank, drain); };
    co_await ranks.lead(phase::drain, to_drain, rules_.timeout);

    const write_order order{made.directory, in_background};
    const auto write = [&](name rank) { return fetch_part(*rpc_, rank, order, contents); };
    head_start early(loop());
    const procession::step to_suspend = [&](name rank) -> task<> {
        co_await rpc_->call(rank, suspend_order{});
        if (!has_barriers) early.begin(rank, write(rank));
    };
    co_await ranks.lead(phase::suspend, to_suspend, rules_.timeout);
    const procession::step to_write = [&](name rank) {
        return has_barriers ? write(rank) : early.finish(rank);
    };
    task<> writing = ranks.lead(phase::write, to_write);
    co_await when_all(std::move(writing), begin_job_file(made));
    if (!in_background) co_await commit(made, contents, false);
    ranks.end_phase();
}

/// A restart would not run the rank that has finished, and so would lack its last messages for
/// good. One that still runs finds its own losses as it drains.
void guardian::check_severed() const {
    for (const auto& [sender, receiver] : severed_) {
        if (!job_->has_finished(sender) || job_->has_finished(receiver)) continue;
        throw error(errc::peer_lost,
                    fmt::format("rank {} finished after it had lost its connection to rank {}",
                                sender, receiver),
                    name{job_->id(), sender});
    }
}

/// Every rank has suspended, and so has written all its output and changed the registry for the
/// last time.
task<> guardian::begin_job_file(const draft& made) {
    auto marks = co_await as_result(with_timeout(job_->mark_output(), rules_.timeout));
    if (marks.code() == errc::timed_out)
        throw error(errc::timed_out, "the job's output is not being read");
    const job_part shared{job_->id(), job_->last_job(), std::move(*marks),
                          registry_->save(job_->id())};
    const buffer packed = pack(shared);
    const section whole{"job", "", packed.bytes()};
    job_file_.emplace(loop(), made.directory, "job", std::span(&whole, 1));
}

task<> guardian::commit(const draft& made, manifest& contents, bool in_background) {
    const result<> secured =
        co_await as_result(with_timeout(job_->secure_output(), rules_.timeout));
    if (secured.code() == errc::timed_out) {
        throw error(errc::timed_out, fmt::format("the job's output files were not synced within {}",
                                                 format_duration(rules_.timeout)));
    }
    secured.throw_if_failed();
    if (in_background) {
        const procession::step to_collect = [&](name rank) {
            return fetch_part(*rpc_, rank, collect_order{}, contents);
        };
        // Apart, since the job no longer waits for this.
        procession collection = procession_.value();
        co_await collection.lead(phase::write, to_collect);
    }
    contents.job.push_back(co_await job_file_.value().wait());
    co_await store_.commit(made, contents);
}

task<> guardian::prune() {
    const result<> pruned = co_await as_result(store_.prune(static_cast<std::size_t>(rules_.keep)));
    if (!pruned) warn(fmt::format("old snapshots were left: {}", pruned.error().what()));
}

}  // namespace sideband::cr
