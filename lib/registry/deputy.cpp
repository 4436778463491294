#include "deputy.hpp"

#include <algorithm>

#include <sideband/io/timers.hpp>

namespace sideband::registry {
namespace {

/// How long an arrival waits for the rest of its host's. Only the server knows of a member that has
/// gone, and only it is asked who waits for whom.
constexpr duration patience_for_neighbours = std::chrono::milliseconds(20);

}  // namespace

deputy::deputy(oob::rpc& over, name server, std::string shared_directory,
               std::function<void(const collective_id&)> all_reported)
    : rpc_(&over),
      server_(server),
      shelf_(over.carrier().loop().backend(), std::move(shared_directory)),
      all_reported_(std::move(all_reported)),
      timers_(over.carrier().loop()) {
    over.serve<arrive_request>(
        [this](name rank, arrive_request request) { return arrive(rank, std::move(request)); });
    over.serve<conclusion>(
        [this](name /*server*/, conclusion reached) { conclude(std::move(reached)); });
}

void deputy::forget_job(job_id job) {
    std::erase_if(open_, [job](const auto& each) { return each.first.job == job; });
    jobs_.erase(job);
    shelf_.clear_board(job);
}

std::shared_ptr<deputy::gathering> deputy::open(const collective_id& id) {
    const std::vector<int>& here = jobs_.at(id.job).ranks;
    std::shared_ptr<gathering>& slot = open_[id];
    if (!slot) {
        slot = std::make_shared<gathering>();
        slot->unreported.at = id;
        slot->expected = static_cast<std::size_t>(
            std::ranges::count_if(here, [&](int rank) { return id.members.contains(rank); }));
    }
    return slot;
}

task<std::vector<table_reference>> deputy::arrive(name rank, arrive_request request) {
    const collective_id id{rank.job, std::move(request.members), request.number};
    const std::shared_ptr<gathering> joined = open(id);
    joined->is_fence = request.kind == collective::fence;
    joined->unreported.arrivals.push_back(
        {rank.rank, request.kind, request.root, std::move(request.contribution)});
    if (++joined->arrived == joined->expected) {
        report(*joined);
        all_reported_(id);
    } else if (joined->unreported.arrivals.size() == 1) {
        timers_.spawn(report_soon(joined));
    }

    static_cast<void>(co_await as_result(joined->ended.wait()));
    if (!joined->outcome) {
        report(*joined);
        const give_up_request notice{id, rank.rank};
        const auto waited = co_await shield(rpc_->call(server_, notice));
        // A conclusion that crossed with that has come before the reply.
        if (!joined->outcome) throw cancellation(to_string(waited.value()) + ",");
    }
    co_return references_to(**joined->outcome, request.newest_known);
}

task<> deputy::report_soon(std::shared_ptr<gathering> open) {
    static_cast<void>(
        co_await as_result(with_timeout(open->ended.wait(), patience_for_neighbours)));
    if (!open->outcome) report(*open);
}

void deputy::report(gathering& open) {
    if (open.unreported.arrivals.empty()) return;
    rpc_->notify(server_, open.unreported);
    open.unreported.arrivals.clear();
}

void deputy::conclude(conclusion reached) {
    const auto found = open_.extract(reached.at);
    if (!found) return;
    gathering& open = *found.mapped();
    try {
        open.outcome.emplace(shelve(reached, open));
    } catch (const error& failure) {
        open.outcome.emplace(failure);
    }
    open.ended.notify_all();
}

std::vector<shelved_table> deputy::shelve(conclusion& reached, const gathering& open) {
    if (reached.failure) throw reached.failure->to_error();
    job_record& job = jobs_.at(reached.at.job);
    std::vector<shelved_table> tables;
    for (table_reference& each : reached.tables) {
        const auto known = std::ranges::find(job.layers, each.id, &table_reference::id);
        tables.push_back(known != job.layers.end() ? *known
                                                   : shelf_.shelve(std::move(each), open.arrived));
    }
    if (open.is_fence) job.layers = tables;
    job.latest.erase(reached.at.members);
    if (!tables.empty()) job.latest[reached.at.members] = tables;
    return tables;
}

}  // namespace sideband::registry
