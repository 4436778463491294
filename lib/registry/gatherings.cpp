#include "gatherings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/core/text.hpp>

namespace sideband::registry {
namespace {

/// A longer list for each rank that waits would grow with the square of the job.
constexpr std::size_t most_missing_to_repeat = 64;

}  // namespace

std::string to_string(const collective_wait& waiting) {
    if (waiting.missing.empty()) return fmt::format("{} {}", waiting.kind, waiting.number);
    return fmt::format("{} {}, which lacks {}", waiting.kind, waiting.number,
                       detail::name_ranks(waiting.missing));
}

std::shared_ptr<gatherings::gathering> gatherings::open(const collective_id& id) {
    std::shared_ptr<gathering>& slot = open_[id];
    if (!slot) {
        slot = std::make_shared<gathering>();
        slot->id = id;
    }
    return slot;
}

/// The caller has checked all this, so it fails only for bytes that we did not write.
void gatherings::check(const group& members, int rank, collective kind) const {
    if (rank >= 0 && rank < size_ && kind <= collective::fence && members.contains(rank)) return;
    throw error(errc::invalid_argument,
                fmt::format("rank {} has no part in such a collective of job {}", rank, job_));
}

task<std::vector<table_reference>> gatherings::arrive(int rank, arrive_request request) {
    check(request.members, rank, request.kind);
    const std::shared_ptr<gathering> joined = open({job_, request.members, request.number});
    joined->arrivals[rank] = {rank, request.kind, request.root, std::move(request.contribution)};
    ++joined->direct_arrivals;
    end_if_decided(*joined);
    if (!joined->outcome) static_cast<void>(co_await as_result(joined->ended.wait()));
    if (!joined->outcome) throw cancellation(to_string(give_up(joined->id, rank).value()) + ",");
    co_return references_to(**joined->outcome, request.newest_known);
}

void gatherings::arrive_through(int deputy, report_arrivals report) {
    if (report.arrivals.empty()) return;
    for (const arrival& each : report.arrivals) check(report.at.members, each.rank, each.kind);
    const std::shared_ptr<gathering> joined = open(report.at);
    joined->deputies.insert(deputy);
    for (arrival& each : report.arrivals) joined->arrivals.emplace(each.rank, std::move(each));
    end_if_decided(*joined);
}

std::optional<collective_wait> gatherings::give_up(const collective_id& at, int rank) {
    const auto found = open_.find(at);
    if (found == open_.end()) return std::nullopt;
    found->second->given_up.insert(rank);
    return wait_in(*found->second);
}

void gatherings::end_if_decided(gathering& open) {
    if (const auto loss = loss_in(open)) return end(open, *loss);
    if (open.arrivals.size() != size_of(open.id.members)) return;
    try {
        end(open, complete(open));
    } catch (const error& failure) {
        end(open, failure);
    }
}

std::vector<shelved_table> gatherings::complete(const gathering& full) {
    const auto& [first_rank, first] = *full.arrivals.begin();
    std::vector<table::row> rows;
    for (const auto& [rank, each] : full.arrivals) {
        if (each.kind != first.kind || each.root != first.root) {
            const auto describe = [](const arrival& call) {
                return call.kind == collective::broadcast
                           ? fmt::format("broadcast from rank {}", call.root)
                           : std::string(name_of(call.kind));
            };
            throw error(
                errc::invalid_argument,
                fmt::format("collective {} is {} on rank {}, but {} on rank {}", full.id.number,
                            describe(first), first_rank, describe(each), rank));
        }
        if (gives_bytes(each, rank))
            rows.push_back({.rank = rank, .value = each.contribution.bytes()});
    }
    if (first.kind == collective::fence) return modex_.seal(*shelf_, full.direct_arrivals);
    if (rows.empty()) return {};
    return {shelf_->shelve(rows, full.direct_arrivals)};
}

void gatherings::end(gathering& open, outcome reached) {
    if (!open.deputies.empty()) (*announce_)(open.deputies, conclude(open, reached));
    if (reached) latest_.erase(open.id.members);
    if (reached && !reached->empty()) latest_[open.id.members] = *reached;
    open.outcome.emplace(std::move(reached));
    open.ended.notify_all();
    open_.erase(open.id);
}

conclusion gatherings::conclude(const gathering& open, const outcome& reached) {
    if (!reached) return {open.id, oob::fault::from(reached.error())};
    conclusion made{open.id};
    // Every deputy has a part in every fence, and so has the layers of the last.
    for (const shelved_table& each : *reached) {
        const bool is_known = each->id <= newest_announced_;
        made.tables.push_back(is_known ? table_reference{each->id} : shelf_->export_table(*each));
    }
    if (open.kind() == collective::fence && !reached->empty())
        newest_announced_ = reached->back()->id;
    return made;
}

void gatherings::depart(int rank, std::string how) {
    departures_.emplace_back(rank, std::move(how));
    for (const auto& [id, each] : decltype(open_)(open_)) end_if_decided(*each);
}

/// Always the first member to have gone, so that late arrivals get the same error.
std::optional<error> gatherings::loss_in(const gathering& open) const {
    const auto first = std::ranges::find_if(
        departures_, [&](auto& each) { return open.id.members.contains(each.first); });
    if (first == departures_.end()) return std::nullopt;
    const name gone{job_, first->first};
    return error(
        errc::peer_lost,
        fmt::format("the {} cannot end: peer {} {}", name_of(open.kind()), gone, first->second),
        gone);
}

std::size_t gatherings::size_of(const group& members) const noexcept {
    return members.is_subset() ? members.ranks().size() : static_cast<std::size_t>(size_);
}

collective_wait gatherings::wait_in(const gathering& open) const {
    collective_wait waiting{std::string(name_of(open.kind())), open.id.number};
    for (int rank = 0; rank < size_; ++rank) {
        if (open.id.members.contains(rank) && !open.arrivals.contains(rank))
            waiting.missing.push_back(rank);
    }
    return waiting;
}

std::map<int, collective_wait> gatherings::waits() const {
    std::map<int, collective_wait> by_rank;
    for (const auto& [place, each] : open_) {
        if (each->given_up.size() == each->arrivals.size()) continue;
        collective_wait waiting = wait_in(*each);
        for (const auto& [rank, request] : each->arrivals) {
            if (each->given_up.contains(rank)) continue;
            by_rank[rank] = waiting;
            if (waiting.missing.size() > most_missing_to_repeat) waiting.missing.clear();
        }
    }
    return by_rank;
}

}  // namespace sideband::registry
