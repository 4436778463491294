#include "coordinator.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/io/timers.hpp>

namespace sideband::pmi {
namespace {

/// How long the others have to end too, once a rank has left without finalizing.
constexpr duration patience_after_desertion = std::chrono::seconds(1);

void end_job(launch::supervised_job& job, int rank, int status, std::string_view cause) {
    job.abort(fmt::format("rank {} on {} {}", rank, job.ledger().status_of(rank).host, cause),
              status, status != 0 ? std::optional(rank) : std::nullopt);
}

}  // namespace

coordinator::coordinator(launch::head& owner)
    : head_(&owner), tasks_(owner.parts().rpc->carrier().loop()) {
    oob::rpc& rpc = *owner.parts().rpc;
    rpc.serve<fetch_layout>(
        [this](name /*daemon*/, fetch_layout request) { return layout_of(request.job); });
    rpc.serve<watch_jobs>(
        [this](name /*daemon*/, watch_jobs request) { return list_after(request.known); });
    rpc.serve<report_stage>([this](name /*daemon*/, report_stage report) { on_stage(report); });
    rpc.serve<adopt_job>([this](name /*daemon*/, adopt_job request) { adopt(request); });
    rpc.serve<abort_job>([this](name /*daemon*/, const abort_job& request) {
        end_job(*head_->find(request.who.job), request.who.rank, request.status, request.cause);
    });
    rpc.serve<join_meeting>(
        [this](name daemon, join_meeting arrival) { on_arrival(daemon.rank, std::move(arrival)); });
    rpc.serve<fetch_rank_data>([this, &rpc](name /*daemon*/, fetch_rank_data request) {
        const int daemon = *daemons_of({request.owner}).begin();
        return rpc.call(launch::daemon_name(daemon), give_rank_data{request.owner});
    });
}

coordinator::~coordinator() { head_->parts().rpc->stop_serving(); }

coordinator::job_pointer coordinator::enlist(job_id id) {
    job_pointer job = head_->find(id);
    if (job->is_finished()) throw error(errc::not_found, fmt::format("job {} has finished", id));
    if (jobs_.try_emplace(id).second) {
        tasks_.spawn(follow(job));
        ++edition_;
        listed_.notify_all();
    }
    return job;
}

task<> coordinator::follow(job_pointer job) {
    const job_id id = job->facts().id;
    scope checks(head_->parts().rpc->carrier().loop());
    for (std::size_t seen = 0; !job->is_finished();) {
        const job_record& record = jobs_.at(id);
        const std::vector<rank_event>& events = job->ledger().events();
        for (; record.is_bound && !job->spec().keep_going && seen < events.size(); ++seen) {
            const rank_event& each = events[seen];
            if (each.what == rank_event::kind::exited && !record.finalized.contains(each.rank))
                checks.spawn(check_exit(job, each.rank));
        }
        co_await job->changed().wait();
    }
    call_off_meetings(id);
    if (jobs_.at(id).parent) tasks_.spawn(report_to_spawner(job, std::move(jobs_.at(id))));
    jobs_.erase(id);
    ++edition_;
    listed_.notify_all();
}

/// The ranks of other jobs that have come would wait for ever. Later ones are refused.
void coordinator::call_off_meetings(job_id finished) {
    std::erase_if(meetings_, [&](const auto& each) {
        const auto& [at, open] = each;
        if (std::ranges::count(at.members, finished, &name::job) == 0) return false;
        std::set<int> waiting;
        for (const auto& [daemon, bytes] : open.arrivals) waiting.insert(daemon);
        // A daemon keeps an outcome until it is taken, and the job's own ranks have gone.
        const auto is_other = [&](name member) { return member.job != finished; };
        if (std::ranges::any_of(at.members, is_other))
            cluster().tell(waiting, close_meeting{.at = at, .finished = finished});
        return true;
    });
}

void coordinator::adopt(adopt_job request) {
    const job_pointer parent = enlist(request.parent.job);
    enlist(request.child);
    job_record& record = jobs_.at(request.child);
    record.parent = parent;
    record.spawner = request.parent.rank;
    parent->count_dependants(1);
}

task<> coordinator::report_to_spawner(job_pointer child, job_record record) {
    const job_pointer& parent = record.parent;
    const auto end_parent = [&](int status, std::string_view how) {
        end_job(*parent, record.spawner, status,
                fmt::format("spawned job {}, which {}", child->facts().id, how));
    };
    const job_result outcome = co_await child->wait();
    // A failure to start is the answer to the spawn itself.
    if (child->was_started() && !child->ledger().start_failure()) {
        if (!outcome.message.empty()) {
            end_parent(outcome.status, "failed: " + outcome.message);
        } else if (std::ssize(record.finalized) < child->facts().size) {
            co_await sleep_for(patience_after_desertion);
            if (!parent->ledger().has_ended()) end_parent(1, "exited without calling MPI_Finalize");
        }
    }
    parent->count_dependants(-1);
}

/// Success is no failure to the job, but the other ranks would wait for this one for ever.
task<> coordinator::check_exit(job_pointer job, int rank) {
    co_await sleep_for(patience_after_desertion);
    if (job->is_over() || job->ledger().at(rank).excused) co_return;
    if (!jobs_.at(job->facts().id).finalized.contains(rank))
        end_job(*job, rank, 1, "exited without calling MPI_Finalize");
}

task<job_layout> coordinator::layout_of(job_id id) {
    const std::vector<host_status> hosts = co_await cluster().hosts(false);
    const job_pointer job = enlist(id);
    const launch::cluster::siting& site = cluster().siting_of(id);
    std::map<int, int> daemon_by_first_rank;
    for (const auto& [daemon, ranks] : site.ranks_on) daemon_by_first_rank[ranks.front()] = daemon;

    job_layout made{.node_of = std::vector<int>(site.host_of.size())};
    for (const auto& [first, daemon] : daemon_by_first_rank) {
        for (const int rank : site.ranks_on.at(daemon))
            made.node_of[rank] = static_cast<int>(made.nodes.size());
        made.nodes.push_back({daemon, hosts[site.host_of[first]].host.name});
    }
    for (const program& each : job->spec().programs) made.counts.push_back(each.count);
    std::int64_t slots = 0;
    for (const host_status& each : hosts) slots += each.host.slots;
    made.universe_size =
        static_cast<int>(std::clamp<std::int64_t>(slots, job->facts().size, max_job_size));
    co_return made;
}

task<job_list> coordinator::list_after(std::uint64_t known) {
    while (edition_ <= known) co_await listed_.wait();
    job_list made{edition_};
    for (const auto& [id, record] : jobs_) made.jobs.push_back(id);
    co_return made;
}

void coordinator::on_stage(report_stage report) {
    const job_pointer job = enlist(report.who.job);
    job_record& record = jobs_.at(report.who.job);
    if (report.has_finalized) {
        record.finalized.insert(report.who.rank);
        return;
    }
    record.finalized.erase(report.who.rank);
    if (!std::exchange(record.is_bound, true)) job->changed().notify_all();
}

void coordinator::on_arrival(int daemon, join_meeting arrival) {
    auto found = meetings_.find(arrival.at);
    if (found == meetings_.end())
        found = meetings_.emplace(arrival.at, open_meeting{daemons_of(arrival.at.members)}).first;
    open_meeting& open = found->second;
    open.arrivals[daemon] = std::move(arrival.bytes);
    if (open.arrivals.size() < open.daemons.size()) return;
    close_meeting outcome{std::move(arrival.at)};
    for (const auto& [from, bytes] : open.arrivals) outcome.bytes += bytes;
    cluster().tell(open.daemons, outcome);
    meetings_.erase(found);
}

/// Throws `not_found` unless each set has a rank.
std::set<int> coordinator::daemons_of(const std::vector<name>& sets) {
    std::set<int> found;
    for (const name set : sets) {
        if (set.rank < any_rank || set.rank >= enlist(set.job)->facts().size)
            throw error(errc::not_found, fmt::format("there is no {}", set));
        found.merge(cluster().siting_of(set.job).daemons_of(set.rank));
    }
    return found;
}

}  // namespace sideband::pmi
