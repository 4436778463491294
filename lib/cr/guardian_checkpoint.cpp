#include <fmt/format.h>

#include <sideband/core/pack.hpp>

#include "guardian.hpp"

namespace sideband::cr {
namespace {

template <class Order>
task<> fetch_part(oob::rpc& over, name rank, Order order, manifest& contents) {
    contents.ranks.at(static_cast<std::size_t>(rank.rank)) = co_await over.call(rank, order);
}

}  // namespace

/// With absolute paths, so that a restart may begin anywhere.
manifest guardian::describe_job() const {
    manifest contents;
    contents.checkpointer = rules_.checkpointer;
    contents.options = rules_.record();
    contents.ranks.resize(static_cast<std::size_t>(job_->size()));
    contents.programs = job_->programs();
    const auto anchor = [&](std::string& path) {
        if (!path.starts_with('/')) path = path.empty() ? origin_ : origin_ + '/' + path;
    };
    for (program& each : contents.programs) {
        anchor(each.directory);
        if (each.command.at(0).find('/') != std::string::npos) anchor(each.command[0]);
    }
    return contents;
}

task<> guardian::take(attempt& current) {
    const time_point asked_at = loop().now();
    check_job();
    const afterwards then = current.request.then;
    const bool in_background = rules_.in_background && then == afterwards::proceed;
    const draft made = co_await store_.begin();
    manifest contents = describe_job();
    procession& ranks = procession_.emplace(*rpc_, *job_, current.request.timed_rank);
    const auto tell = [](occasion outcome) {
        return [outcome](int /*rank*/) { return resume_order{outcome}; };
    };

    result<> saved = co_await as_result(save(made, contents, in_background));
    result<> resumed;
    if (saved && in_background) {
        resumed = co_await as_result(ranks.resume(tell(occasion::proceed), rules_.timeout));
        saved = co_await as_result(commit(made, contents, true));
    } else if (!saved && ranks.progress().in == phase::entry) {
        // No hook has run, and the rank that is to blame may not answer for long.
        ranks.tell(resume_order{occasion::error});
    } else if (!saved) {
        resumed = co_await as_result(ranks.resume(tell(occasion::error), rules_.timeout));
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
        const auto order = tell(goes_on ? occasion::proceed : occasion::terminate);
        const duration limit = then == afterwards::stop ? duration::max() : rules_.timeout;
        resumed = co_await as_result(ranks.resume(order, limit));
    }
    const report taken = summary();
    co_await prune();
    if (resumed) {
        current.end(taken);
    } else {
        current.end(error(
            resumed.code(),
            fmt::format("snapshot {} was taken, but {}", taken.snapshot, resumed.error().what()),
            resumed.error().peer()));
    }
    if (then == afterwards::terminate)
        job_->preempt(fmt::format("the job was ended after a checkpoint to {}", taken.path));
}

/// Leaves the ranks standing still. In the background, it commits nothing.
task<> guardian::save(const draft& made, manifest& contents, bool in_background) {
    procession& ranks = procession_.value();
    co_await ranks.park_all(rules_.timeout);
    check_job();

    const drain_order drain{.finished = ranks.finished()};
    const procession::step to_drain = [&](name rank) { return rpc_->call(rank, drain); };
    co_await ranks.lead(phase::drain, to_drain, rules_.timeout);
    const procession::step to_suspend = [&](name rank) {
        return rpc_->call(rank, suspend_order{});
    };
    co_await ranks.lead(phase::suspend, to_suspend, rules_.timeout);

    auto marks = co_await as_result(with_timeout(job_->mark_output(), rules_.timeout));
    if (marks.code() == errc::timed_out)
        throw error(errc::timed_out, "the job's output is not being read");
    const job_part shared{job_->id(), std::move(*marks), registry_->save(job_->id())};
    const buffer packed = pack(shared);
    const section whole{"job", "", packed.bytes()};
    job_file_.emplace(loop(), made.directory, "job", std::span(&whole, 1));

    const write_order write{made.directory, in_background};
    const procession::step to_write = [&](name rank) {
        return fetch_part(*rpc_, rank, write, contents);
    };
    co_await ranks.lead(phase::write, to_write);
    if (!in_background) co_await commit(made, contents, false);
}

task<> guardian::commit(const draft& made, manifest& contents, bool in_background) {
    procession& ranks = procession_.value();
    if (in_background) {
        const procession::step to_collect = [&](name rank) {
            return fetch_part(*rpc_, rank, collect_order{}, contents);
        };
        // Apart, since the job no longer waits for this.
        procession collection = ranks;
        co_await collection.lead(phase::write, to_collect);
    }
    contents.job.push_back(co_await job_file_.value().wait());
    co_await store_.commit(made, contents);
    if (!in_background) ranks.end_phase();
}

task<> guardian::prune() {
    const result<> pruned = co_await as_result(store_.prune(static_cast<std::size_t>(rules_.keep)));
    if (!pruned) warn(fmt::format("old snapshots were left: {}", pruned.error().what()));
}

}  // namespace sideband::cr
