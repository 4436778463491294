#include "server.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include <sideband/io/timers.hpp>

namespace sideband::registry {
namespace {

/// A tool that has been stopped, or whose output is not read, must not keep the launcher alive.
constexpr duration tool_patience = std::chrono::seconds(2);

}  // namespace

server::server(oob::rpc& over, std::string shared_directory, announcer announce)
    : rpc_(&over),
      store_(*over.carrier().loop().settings().registry_limit),
      gates_(store_, {std::bind_front(&server::turnout_at, this),
                      std::bind_front(&server::may_come_to, this)}),
      shelf_(over.carrier().loop().backend(), std::move(shared_directory)),
      announce_(std::move(announce)) {
    serve_store(over, store_, tools_, std::bind_front(&server::is_running, this));
    over.serve<gate_request>([this](name caller, gate_request request) {
        check_writable(request.segment, std::bind_front(&server::is_running, this));
        return gates_.pass(caller, std::move(request));
    });
    over.serve<commit_request>(
        [this](name rank, const commit_request& request) { commit(rank, request); });
    over.serve<arrive_request>(
        [this](name rank, arrive_request request) { return arrive(rank, std::move(request)); });
    over.serve<report_arrivals>([this](name deputy, report_arrivals report) {
        gatherings& collectives = job_of({report.at.job, any_rank})->collectives;
        collectives.arrive_through(deputy.rank, std::move(report));
    });
    over.serve<give_up_request>([this](name /*deputy*/, const give_up_request& request) {
        return job_of({request.at.job, any_rank})->collectives.give_up(request.at, request.rank);
    });
    over.serve<size_request>([this](name /*client*/, size_request request) {
        return static_cast<int>(job_of(request.of)->ranks.size());
    });
    over.serve<contacts_request>(
        [this](name client, contacts_request request) { return contacts(client, request.set); });
}

server::~server() { rpc_->stop_serving(); }

std::shared_ptr<server::job_record> server::job_of(name process) const {
    const auto found = jobs_.find(process.job);
    if (found != jobs_.end() && process.rank >= any_rank &&
        process.rank < std::ssize(found->second->ranks))
        return found->second;
    throw error(errc::not_found,
                fmt::format("there is no {}, or its job has finished and been forgotten", process),
                process);
}

bool server::is_running(job_id job) const {
    return jobs_.contains(job) && jobs_.at(job)->is_running;
}

/// Any job may come to a gate in a shared segment, so there a rank that merely leaves says nothing.
gates::turnout server::turnout_at(const std::string& segment) const {
    const std::optional<job_id> only = job_of_segment(segment);
    gates::turnout found;
    for (const auto& [id, job] : jobs_) {
        if (!job->is_running || only.value_or(id) != id) continue;
        found.living += std::ssize(job->ranks) - job->gone;
        if (!found.loss) found.loss = only ? job->first_departure : job->first_death;
    }
    return found;
}

bool server::may_come_to(const std::string& segment, name process) const {
    if (!is_running(process.job) || job_of_segment(segment).value_or(process.job) != process.job)
        return false;
    const std::vector<job_record::stage>& ranks = jobs_.at(process.job)->ranks;
    const auto rank = static_cast<std::size_t>(process.rank);
    return rank < ranks.size() && ranks[rank] != job_record::stage::gone;
}

void server::begin_job(job_id job, int size) {
    jobs_[job] = std::make_shared<job_record>(job, size, shelf_, announce_);
}

void server::advance(name rank, job_record::stage to) {
    job_record& job = *job_of(rank);
    if (std::exchange(job.ranks.at(static_cast<std::size_t>(rank.rank)), to) ==
        job_record::stage::absent)
        ++job.accounted_for;
    job.changed.notify_all();
}

void server::on_join(const contact& rank) {
    if (job_of(rank.who)->ranks.at(static_cast<std::size_t>(rank.who.rank)) ==
        job_record::stage::gone)
        return;
    publish(rank.who, contact_key, to_string(rank));
    advance(rank.who, job_record::stage::joined);
}

void server::on_departure(name rank, bool has_died, std::string_view how) {
    job_record& job = *job_of(rank);
    if (job.ranks.at(static_cast<std::size_t>(rank.rank)) == job_record::stage::gone) return;
    advance(rank, job_record::stage::gone);
    const std::string_view ending = has_died ? how : "has left";
    const auto loss = [&] {
        return error(errc::peer_lost, fmt::format("peer {} {}", rank, ending), rank);
    };
    ++job.gone;
    if (!job.first_departure) job.first_departure = loss();
    if (!job.first_death && has_died) job.first_death = loss();
    gates_.on_departure(rank);
    job.collectives.depart(rank.rank, std::string(ending));
    publish(rank, departure_key, has_died ? how : std::string_view());
}

void server::end_job(job_id job) {
    const auto found = jobs_.find(job);
    if (found == jobs_.end() || !std::exchange(found->second->is_running, false)) return;
    // Ranks that were never started have not been reported, and someone may wait for their keys.
    for (int rank = 0; rank < std::ssize(found->second->ranks); ++rank)
        on_departure({job, rank}, true);
    store_.drop(job_segment_name(job), rpc_->carrier().id());
}

task<> server::let_tools_catch_up() {
    const auto runs = [](const auto& each) { return each.second->is_running; };
    if (std::ranges::any_of(jobs_, runs) || tools_.behind.empty()) co_return;
    static_cast<void>(co_await as_result(with_timeout(tools_.caught_up.wait(), tool_patience)));
    tools_.behind.clear();
}

void server::forget_job(job_id job) {
    end_job(job);
    if (jobs_.erase(job) == 0) return;
    shelf_.clear_board(job);
    store_.erase(std::string(modex_segment), query::all_of(tokens_of({job, any_rank})),
                 rpc_->carrier().id());
}

std::map<int, collective_wait> server::waits_in(job_id job) const {
    return job_of({job, any_rank})->collectives.waits();
}

entry server::publish(name rank, std::string_view key, value given) {
    return store_.publish(std::string(modex_segment),
                          {tokens_of(rank), std::string(key), std::move(given), rank});
}

void server::commit(name rank, const commit_request& request) {
    const auto job = job_of(rank);
    for (const modex_put& each : request.puts)
        job->collectives.modex().record(rank.rank, publish(rank, each.key, each.bytes));
}

task<std::vector<table_reference>> server::arrive(name rank, arrive_request request) {
    const auto job = job_of(rank);
    task<std::vector<table_reference>> waiting =
        job->collectives.arrive(rank.rank, std::move(request));
    co_return co_await waiting;
}

task<std::vector<contact>> server::contacts(name client, name set) {
    const name awaited{set.job == any_job ? client.job : set.job, set.rank};
    if (set.job != any_job || set.rank < std::ssize(job_of(client)->ranks)) {
        const auto job = job_of(awaited);
        const auto is_complete = [&] {
            if (set.rank == any_rank) return job->accounted_for == job->ranks.size();
            return job->ranks.at(static_cast<std::size_t>(set.rank)) != job_record::stage::absent;
        };
        while (!is_complete()) {
            const result<> woken = co_await as_result(job->changed.wait());
            if (!woken) throw cancellation(fmt::format("a wait for {} to join", awaited));
        }
    }
    std::vector<contact> found;
    for (const entry& each : store_.select(std::string(modex_segment),
                                           query::all_of(tokens_of(set)).keys(contact_key))) {
        found.push_back(parse_contact(each.value.as<std::string_view>()));
    }
    std::ranges::sort(found, {}, &contact::who);
    co_return found;
}

}  // namespace sideband::registry
