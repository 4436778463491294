#include "head.hpp"

#include <fmt/format.h>

#include <sideband/launch/session.hpp>

namespace sideband::launch {
namespace {

template <class T>
task<T> keeping(std::shared_ptr<supervised_job> /*job*/, task<T> answer) {
    co_return co_await answer;
}

template <class T>
task<T> telling(std::shared_ptr<supervised_job> job, name client, task<T> answer) {
    T news = co_await answer;
    if (client.job < first_tool_job) job->note_told();
    co_return news;
}

job_id job_of(const auto& request) {
    if constexpr (requires { request.targets; }) {
        return request.targets.job;
    } else if constexpr (requires { request.who; }) {
        return request.who.job;
    } else {
        return request.job;
    }
}

}  // namespace

head::claim::claim(head& at, job_id of, bool as_handle) noexcept
    : owner(&at), job(of), is_handle(as_handle) {
    if (is_handle) ++owner->jobs_[job].handles;
    ++owner->jobs_[job].claims;
}

head::claim::~claim() {
    if (is_handle) --owner->jobs_[job].handles;
    --owner->jobs_[job].claims;
    owner->tidy(job);
}

head::head(head_parts parts) : parts_(parts), tasks_(parts.rpc->carrier().loop()) {
    serve_launchers();
    serve_ranks();
    serve_daemons();
    // A tool, or a rank whose job has been forgotten, must leave no trace either.
    parts_.rpc->on_departure([this](name gone) {
        if (!jobs_.contains(gone.job)) forget(gone.job);
    });
}

head::~head() { parts_.rpc->stop_serving(); }

template <class Request, class Act>
void head::serve_job(Act act) {
    parts_.rpc->serve<Request>([this, act](name /*client*/, Request request) {
        const job_pointer job = find(job_of(request));
        return keeping(job, act(*job, request));
    });
}

template <class Request, class Act>
void head::serve_news(Act act) {
    parts_.rpc->serve<Request>([this, act](name client, Request request) {
        const job_pointer job = find(request.job);
        return telling(job, client, act(*job, request));
    });
}

template <class Report, class Act>
void head::serve_report(Act act) {
    parts_.rpc->serve<Report>([this, act](name daemon, Report report) {
        if (parts_.daemons->is_heeded(daemon)) act(daemon.rank, std::move(report));
    });
}

void head::serve_launchers() {
    parts_.rpc->serve<create_job>(
        [this](name client, create_job request) { return create(client, std::move(request)); });
    parts_.rpc->serve<find_job>([this](name client, find_job request) {
        const job_facts facts = find(request.job)->facts();
        parts_.rpc->hold(client, request.lease,
                         std::make_shared<claim>(*this, request.job, request.is_handle));
        return facts;
    });
    serve_job<start_job>([](supervised_job& job, start_job) { return job.start(); });
    serve_news<wait_for_job>([](supervised_job& job, wait_for_job) { return job.wait(); });
    serve_job<fetch_status>([](supervised_job& job, fetch_status) { return job.status(); });
    serve_news<fetch_events>(
        [](supervised_job& job, fetch_events request) { return job.events_after(request.known); });
    serve_job<terminate_job>([](supervised_job& job, terminate_job request) {
        return job.terminate(request.targets.rank);
    });
    serve_job<signal_job>([](supervised_job& job, signal_job request) {
        return job.signal(request.targets.rank, request.number);
    });
    parts_.rpc->serve<list_jobs>([this](name /*client*/, list_jobs) {
        std::vector<job_summary> summaries;
        for (const auto& [id, each] : jobs_) {
            if (each.job) summaries.push_back(each.job->summary());
        }
        return summaries;
    });
    parts_.rpc->serve<fetch_overlooked_failure>(
        [this](name /*client*/, fetch_overlooked_failure) { return overlooked_failure(); });
    parts_.rpc->serve<list_hosts>([this](name /*client*/, list_hosts request) {
        return parts_.daemons->hosts(request.needs_slots);
    });
    parts_.rpc->serve<launch::shut_down>(
        [this](name /*client*/, launch::shut_down request) { return shut_down(request.job); });
}

void head::serve_ranks() {
    parts_.rpc->serve<plead_loss>([this](name rank, plead_loss request) {
        if (request.lost.job == rank.job) find(rank.job)->on_plea(rank.rank, request.lost.rank);
    });
    serve_job<locate_rank>([](supervised_job& job, locate_rank request) {
        return job.ranks().locate(request.who.rank);
    });
    serve_job<fetch_departures>([](supervised_job& job, fetch_departures request) {
        return job.ranks().departures_after(request.known);
    });
}

void head::serve_daemons() {
    serve_report<report_join>([this](int /*daemon*/, report_join report) {
        find(report.own.who.job)->ranks().on_join(std::move(report.own));
    });
    serve_report<report_event>([this](int /*daemon*/, const report_event& report) {
        find(report.job)->on_event(report.event);
    });
    serve_report<report_disconnect>([this](int /*daemon*/, report_disconnect report) {
        if (report.who.job >= first_tool_job) return parts_.daemons->forget_tool(report.who);
        find(report.who.job)->on_disconnect(report.who.rank, report.said_goodbye);
    });
    serve_report<follow_departures>(
        [this](int daemon, follow_departures wish) { find(wish.job)->add_follower(daemon); });
    serve_report<report_cleared>(
        [this](int daemon, report_cleared report) { find(report.job)->on_cleared(daemon); });
    parts_.daemons->on_loss([this](int daemon, const std::string& why) {
        for (const auto& [id, each] : jobs_) {
            if (each.job) each.job->on_host_lost(daemon, why);
        }
    });
}

head::job_pointer head::find(job_id id) const {
    const auto found = jobs_.find(id);
    if (found != jobs_.end() && found->second.job) return found->second.job;
    throw error(errc::not_found,
                fmt::format(fmt::runtime(id != 0 && id <= last_job_ ? "job {} has finished"
                                                                    : "there is no job {}"),
                            id));
}

std::optional<job_id> head::living_child_of(job_id parent) const {
    for (const auto& [id, each] : jobs_) {
        if (each.job && each.job->is_child_of(parent) && !each.job->is_finished()) return id;
    }
    return std::nullopt;
}

task<job_facts> head::create(name client, create_job request) {
    const int size = request.order.spec.checked_size();
    const job_id id = ++last_job_;
    // Ours as well as the client's, since the client may give up before the job exists.
    const auto kept = std::make_shared<claim>(*this, id);
    parts_.rpc->hold(client, request.lease, kept);
    parts_.output->begin_job(id);
    parts_.registry->begin_job(id, size);

    const auto parent = client.job < first_tool_job ? std::optional(client) : request.on_behalf_of;
    task<> preparing = parts_.daemons->prepare({id, request.order, parent});
    co_await preparing;
    const auto job =
        std::make_shared<supervised_job>(parts_, id, std::move(request.order.spec), parent);
    jobs_[id].job = job;
    tasks_.spawn(run(job));
    co_return job_facts{id, size};
}

/// A job that is brought down takes with it the jobs that its ranks created.
task<> head::run(job_pointer job) {
    const job_id id = job->facts().id;
    scope supervision(parts_.rpc->carrier().loop());
    supervision.spawn(job->supervise());
    while (!job->is_finished() && !job->was_ended()) co_await job->changed().wait();
    if (job->was_ended()) abort_children(id);
    co_await supervision.join();
    if (job->was_ended()) abort_children(id);
    tidy(id);
}

void head::abort_children(job_id parent) {
    for (const auto& [id, each] : jobs_) {
        if (each.job && each.job->is_child_of(parent)) {
            each.job->abort("the job that created it was ended");
        }
    }
}

std::optional<job_result> head::overlooked_failure() const {
    std::optional<job_result> first = overlooked_;
    for (const auto& [id, each] : jobs_) {
        if (!first && each.job) first = each.job->overlooked_failure();
    }
    return first;
}

/// Once nobody has a handle on a job: one that was never started can never be, and one that has
/// finished will never be asked about.
void head::tidy(job_id id) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end() || found->second.handles != 0) return;
    const job_pointer job = found->second.job;
    if (job && !job->is_finished()) {
        if (!job->was_started()) job->abort("the job was never started");
        return;
    }
    if (found->second.claims != 0) return;
    if (job && !overlooked_) overlooked_ = job->overlooked_failure();
    jobs_.erase(found);
    forget(id);
}

void head::forget(job_id id) {
    parts_.daemons->release(id);
    parts_.output->end_job(id);
    parts_.output->forget_job(id);
    parts_.registry->forget_job(id);
    parts_.rpc->carrier().station().roster().forget(id);
}

task<> head::shut_down(job_id only) {
    for (;;) {
        std::vector<job_pointer> unfinished;
        for (const auto& [id, each] : jobs_) {
            if (!each.job || each.job->is_finished() || (only != any_job && only != id)) continue;
            each.job->abort("the launcher was shut down");
            unfinished.push_back(each.job);
        }
        if (unfinished.empty()) break;
        for (const job_pointer& each : unfinished) co_await each->wait();
    }
    co_await parts_.daemons->stop(only);
    co_await parts_.rpc->call(head_name, stop_daemon{only});
}

}  // namespace sideband::launch
