#include "daemon.hpp"

#include <fmt/format.h>

#include <sideband/launch/session.hpp>

namespace sideband::launch {

daemon::daemon(daemon_parts parts) : parts_(std::move(parts)), following_(loop()), tasks_(loop()) {
    start_keeper();
    oob::rpc& rpc = *parts_.rpc;
    obey(&daemon::prepare);
    obey(&daemon::signal);
    obey(&daemon::end);
    obey(&daemon::drain);
    rpc.serve<assign_ranks>(
        [this](name /*head*/, const assign_ranks& share) { assigned_[share.job] = share; });
    rpc.serve<start_ranks>([this](name /*head*/, start_ranks request) { start(request); });
    rpc.serve<forget_ranks>([this](name /*head*/, forget_ranks request) { forget(request.job); });
    rpc.serve<stop_daemon>([this](name /*head*/, stop_daemon request) { stop(request.job); });
    rpc.serve<join_job>(
        [this](name rank, join_job request) { return admit(rank, std::move(request)); });
    rpc.on_departure([this](name gone) { see_off(gone); });
}

daemon::~daemon() { parts_.rpc->stop_serving(); }

template <class Order>
void daemon::obey(task<> (daemon::*act)(Order)) {
    parts_.rpc->serve<tracked<Order>>([this, act](name /*head*/, tracked<Order> given) {
        return carry_out(given.ticket, given.audience, (this->*act)(std::move(given.order)));
    });
}

task<> daemon::carry_out(std::uint64_t ticket, job_id audience, task<> work) {
    const result<> outcome = co_await as_result(std::move(work));
    if (ticket == 0) co_return;
    report_done report{ticket};
    if (!outcome) report.failure = oob::fault::from(outcome.error());
    parts_.rpc->notify(head_name, report);
    parts_.reach({audience, milestone::kind::order_done, ticket});
}

daemon::job_pointer daemon::find(job_id id) const {
    const auto found = jobs_.find(id);
    return found == jobs_.end() ? nullptr : found->second;
}

task<> daemon::prepare(prepare_ranks request) {
    const job_id id = request.job;
    auto assigned = assigned_.extract(id);
    if (!assigned)
        throw error(errc::not_found, fmt::format("no ranks of job {} were assigned here", id));
    const assign_ranks share = std::move(assigned.mapped());
    try {
        // Known at once, so that an order to end it is not missed.
        const auto job = jobs_[id] = std::make_shared<local_job>(parts_, share, std::move(request));
        co_await job->open_input();
        if (parts_.away != nullptr) parts_.away->begin_job(id, share.ranks);
        tasks_.spawn(run(id, job));
    } catch (const error& failure) {
        jobs_.erase(id);
        if (share.host.empty()) throw;
        throw error(failure.code(), fmt::format("on {}: {}", share.host, failure.what()));
    }
}

welcome daemon::admit(name rank, join_job request) {
    const job_pointer job = find(rank.job);
    if (!job) throw error(errc::not_found, fmt::format("job {} has finished", rank.job));
    return job->on_join(std::move(request.own));
}

void daemon::see_off(name gone) {
    const bool is_tool = gone.job >= first_tool_job;
    if (is_tool && parts_.away == nullptr) return;
    oob::roster& peers = parts_.rpc->carrier().station().roster();
    parts_.rpc->notify(head_name, report_disconnect{gone, peers.said_goodbye(gone)});
    if (is_tool) peers.forget(gone.job);
}

task<> daemon::drain(drain_output request) {
    return parts_.streams->drain_sources(request.targets);
}

void daemon::forget(job_id id) {
    if (parts_.away == nullptr) return;
    parts_.away->forget_job(id);
    parts_.rpc->carrier().station().roster().forget(id);
}

task<> daemon::run(job_id id, job_pointer job) {
    co_await job->run();
    jobs_.erase(id);
}

void daemon::start(const start_ranks& request) {
    const job_id id = request.job;
    const job_pointer job = find(id);
    if (!job) return;
    try {
        if (!keeper_) start_keeper();
        used_by_ = used_by_ ? any_job : id;
        job->start(keeper_, request);
    } catch (const error& failure) {
        job->fail_to_start(failure);
    }
}

task<> daemon::signal(signal_ranks request) {
    if (const job_pointer job = find(request.targets.job))
        co_await job->signal(request.targets.rank, request.number);
}

task<> daemon::end(end_ranks request) {
    if (const job_pointer job = find(request.targets.job))
        co_await job->end(request.targets.rank, request.number);
}

void daemon::stop(job_id only) {
    if (!jobs_.empty() || (only != any_job && used_by_ != only)) return;
    following_.clear();
    keeper_ = nullptr;
    used_by_.reset();
}

void daemon::start_keeper() {
    keeper_ =
        loop().backend().host().start_keeper(loop(), io::custody::descendants, parts_.session);
    following_.spawn(follow(keeper_));
}

task<> daemon::follow(std::shared_ptr<io::keeper> keeper) {
    for (;;) {
        const auto batch = co_await as_result(keeper->events());
        if (!batch) break;
        for (const io::child_event& each : *batch) {
            if (const job_pointer job = find(name::from_bits(each.child).job)) job->on_event(each);
        }
    }
    loop().log(layer::launch, log_level::warn, "the process keeper was killed");
    keeper_ = nullptr;
    for (const auto& [id, job] : jobs_) job->on_keeper_lost(keeper.get());
}

}  // namespace sideband::launch
