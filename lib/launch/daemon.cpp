#include "daemon.hpp"

#include <sideband/launch/session.hpp>

namespace sideband::launch {

daemon::daemon(daemon_parts parts) : parts_(std::move(parts)), following_(loop()), tasks_(loop()) {
    start_keeper();
    oob::rpc& rpc = *parts_.rpc;
    rpc.serve<prepare_ranks>(
        [this](name /*head*/, prepare_ranks request) { return prepare(std::move(request)); });
    rpc.serve<start_ranks>([this](name /*head*/, start_ranks request) { start(request.job); });
    rpc.serve<signal_ranks>(
        [this](name /*head*/, signal_ranks request) { return signal(request); });
    rpc.serve<end_ranks>([this](name /*head*/, end_ranks request) { return end(request); });
    rpc.serve<stop_daemon>([this](name /*head*/, stop_daemon request) { stop(request.job); });
    rpc.on_departure([this](name gone) {
        if (gone.job >= first_tool_job) return;
        const bool said_goodbye = parts_.rpc->carrier().station().roster().said_goodbye(gone);
        parts_.rpc->notify(head_name, report_disconnect{gone, said_goodbye});
    });
}

daemon::~daemon() { parts_.rpc->stop_serving(); }

daemon::job_pointer daemon::find(job_id id) const {
    const auto found = jobs_.find(id);
    return found == jobs_.end() ? nullptr : found->second;
}

task<std::string> daemon::prepare(prepare_ranks request) {
    const auto job = std::make_shared<local_job>(parts_, request.job, std::move(request.order));
    co_await job->open_input();
    jobs_[request.job] = job;
    tasks_.spawn(run(request.job, job));
    co_return loop().backend().host().host_name();
}

task<> daemon::run(job_id id, job_pointer job) {
    co_await job->run();
    jobs_.erase(id);
}

void daemon::start(job_id id) {
    const job_pointer job = find(id);
    if (!job) return;
    try {
        if (!keeper_) start_keeper();
        used_by_ = used_by_ ? any_job : id;
        job->start(keeper_);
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
    keeper_ = loop().backend().host().start_keeper(loop(), parts_.session);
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
