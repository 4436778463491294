#include <fmt/format.h>

#include <sideband/core/combine.hpp>
#include <sideband/core/unpack.hpp>

#include "guardian.hpp"

namespace sideband::cr {

task<> guardian::choose_snapshot() {
    if (rules_.snapshot) {
        source_ = co_await store_.read(*rules_.snapshot);
    } else {
        source_ = co_await store_.newest();
    }
    if (std::ssize(source_->ranks) != job_->size()) {
        throw error(errc::conflict, fmt::format("{} is of a job of {} ranks, and this one has {}",
                                                store_.path_of(source_->number),
                                                source_->ranks.size(), job_->size()));
    }
    if (source_->checkpointer != rules_.checkpointer) {
        throw error(errc::conflict,
                    fmt::format("{} was taken by the checkpointer '{}'",
                                store_.path_of(source_->number), source_->checkpointer));
    }
}

/// Nothing checks an image as it is read, and a restored rank cannot turn to another snapshot.
task<> guardian::choose_whole_images() {
    for (;;) {
        const result<> whole = co_await as_result(store_.verify(source_.value()));
        if (whole) break;
        if (whole.code() != damaged() || rules_.snapshot) throw error(whole.error());
        store_.reject(source_.value().number, whole.error().what());
        co_await choose_snapshot();
    }
    job_->use_images({rules_.checkpointer, store_.path_of(source_.value().number)});
}

task<> guardian::restore() {
    check_job();
    procession& ranks = procession_.emplace(*rpc_, *job_);
    const drain_order drain{
        .checkpointer = rules_.checkpointer, .is_restart = true, .finished = ranks.finished()};
    const procession::step to_drain = [&](name rank) { return rpc_->call(rank, drain); };
    result<> drained = co_await as_result(ranks.lead(phase::drain, to_drain, rules_.timeout));
    std::optional<result<job_part>> loaded;
    if (drained) loaded = co_await as_result(load_newest());
    if (!drained || !*loaded) {
        // Where the job is not simply ended, its ranks must be able to hear why.
        ranks.tell(resume_order{occasion::error});
        throw error(drained ? loaded->error() : drained.error());
    }
    for (const auto& [number, reason] : store_.rejected())
        warn(fmt::format("restarting from snapshot {}, not {}: {}", source_.value().number, number,
                         reason));

    auto modex = registry_->restore(job_->id(), (*loaded)->registry.bytes());
    has_restored_modex_ = !modex.empty();
    co_await job_->mark_output();
    const auto had_finished = [&](int rank) {
        return source_.value().ranks.at(static_cast<std::size_t>(rank)).empty();
    };
    for (int rank = 0; const iof::output_mark mark : (*loaded)->output) {
        job_->rewind_output(rank, mark, had_finished(rank));
        ++rank;
    }
    job_->skip_jobs_to((*loaded)->last_job);
    if (rules_.waits_for_debugger) co_await hold_for_debugger();
    const auto order_for = [&](int rank) {
        return resume_order{had_finished(rank) ? occasion::terminate : occasion::restart,
                            duration::max(), std::move(modex[rank])};
    };
    co_await ranks.resume(order_for);
}

task<> guardian::hold_for_debugger() {
    std::string places = "these ranks are held:\n";
    std::vector<task<>> orders;
    for (const int rank : procession_.value().ranks()) {
        const auto index = static_cast<std::size_t>(rank);
        if (source_.value().ranks[index].empty()) continue;
        orders.push_back(rpc_->call({job_->id(), rank}, hold_order{}));
        places += fmt::format("  rank {} on {}: pid {}\n", rank, job_->host_of(rank),
                              process_ids_[index]);
    }
    co_await when_all(orders);
    warn(places + "sideband: `sideband signal CONT` lets them go, as does gdb's `signal SIGCONT`");
}

/// Damage shows only as a snapshot is read, and the next older one is then read over it.
task<guardian::job_part> guardian::load_newest() {
    for (;;) {
        result<job_part> loaded = co_await as_result(load());
        if (loaded.code() != damaged() || rules_.snapshot) co_return std::move(*loaded);
        store_.reject(source_.value().number, loaded.error().what());
        co_await choose_snapshot();
    }
}

task<guardian::job_part> guardian::load() {
    const manifest& source = source_.value();
    const std::string directory = store_.path_of(source.number);
    const auto not_ours = [&](std::string_view why) {
        return error(errc::conflict, fmt::format("{} {}", directory, why));
    };
    if (source.job.size() != 1) throw not_ours("has no part for the job as a whole");
    const auto headings = co_await read_headings(loop(), directory, source.job.front());
    if (headings.size() != 1) throw not_ours("has no part for the job as a whole");
    buffer packed(headings.front().size);
    const writable_bytes room = packed.bytes();
    co_await read_sections(loop(), directory, source.job.front(), std::span(&room, 1));
    auto shared = unpack<job_part>(packed);
    if (shared.job != job_->id()) {
        throw not_ours(fmt::format("is of job {}, and this is job {}: a restart keeps its names",
                                   shared.job, job_->id()));
    }

    procession& ranks = procession_.value();
    for (const int rank : ranks.finished()) {
        if (!source.ranks[static_cast<std::size_t>(rank)].empty())
            throw not_ours(fmt::format("has rank {}, which has ended before resume_point", rank));
    }
    const procession::step to_load = [&](name rank) {
        const load_order order{directory, source.ranks[static_cast<std::size_t>(rank.rank)]};
        return rpc_->call(rank, order);
    };
    co_await ranks.lead(phase::write, to_load);
    co_return shared;
}

}  // namespace sideband::cr
