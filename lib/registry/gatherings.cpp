#include "gatherings.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace sideband::registry {

std::string to_string(const collective_wait& waiting) {
    const std::vector<int>& ranks = waiting.missing;
    std::string text = fmt::format("{} {}, which lacks rank{} ", waiting.kind, waiting.number,
                                   ranks.size() == 1 ? "" : "s");
    for (auto first = ranks.begin(); first != ranks.end();) {
        auto last = std::adjacent_find(first, ranks.end(), [](int a, int b) { return b != a + 1; });
        if (last == ranks.end()) --last;
        text += fmt::format("{}{}", first == ranks.begin() ? "" : ", ", *first);
        if (last != first) text += fmt::format("-{}", *last);
        first = last + 1;
    }
    return text;
}

task<std::vector<table_reference>> gatherings::arrive(int rank, arrive_request request) {
    if (const auto loss = loss_in(request.members, request.kind)) throw error(*loss);
    std::shared_ptr<gathering>& slot = open_[{request.members, request.number}];
    if (!slot) {
        slot = std::make_shared<gathering>();
        slot->members = std::move(request.members);
        slot->number = request.number;
    }
    const std::shared_ptr<gathering> joined = slot;
    const std::uint64_t newest_known = request.newest_known;
    joined->arrivals[rank] = std::move(request);
    if (joined->arrivals.size() == size_of(joined->members)) {
        try {
            end(*joined, complete(*joined));
        } catch (const error& failure) {
            end(*joined, failure);
        }
    } else {
        static_cast<void>(co_await as_result(joined->ended.wait()));
    }
    if (!joined->outcome) {
        joined->given_up.insert(rank);
        throw cancellation(to_string(wait_in(*joined)) + ",");
    }
    std::vector<table_reference> tables;
    for (const shelved_table& each : **joined->outcome)
        tables.push_back(each->id <= newest_known ? table_reference{each->id} : *each);
    co_return tables;
}

std::vector<shelved_table> gatherings::complete(const gathering& full) {
    const auto& [first_rank, first] = *full.arrivals.begin();
    std::vector<table::row> rows;
    for (const auto& [rank, each] : full.arrivals) {
        if (each.kind != first.kind || each.root != first.root) {
            const auto describe = [](const arrive_request& call) {
                return call.kind == collective::broadcast
                           ? fmt::format("broadcast from rank {}", call.root)
                           : std::string(name_of(call.kind));
            };
            throw error(
                errc::invalid_argument,
                fmt::format("collective {} is {} on rank {}, but {} on rank {}", full.number,
                            describe(first), first_rank, describe(each), rank));
        }
        if (gives_bytes(each, rank))
            rows.push_back({.rank = rank, .value = each.contribution.bytes()});
    }
    if (first.kind == collective::fence) return modex_.seal(*shelf_, full.arrivals.size());
    if (rows.empty()) return {};
    return {shelf_->shelve(rows, full.arrivals.size())};
}

void gatherings::end(gathering& open, result<std::vector<shelved_table>> outcome) {
    if (outcome) latest_.erase(open.members);
    if (outcome && !outcome->empty()) latest_[open.members] = *outcome;
    open.outcome.emplace(std::move(outcome));
    open.ended.notify_all();
    open_.erase({open.members, open.number});
}

void gatherings::depart(int rank, bool has_died) {
    departures_.emplace_back(rank, has_died);
    for (const auto& [place, each] : decltype(open_)(open_)) {
        if (const auto loss = loss_in(each->members, each->arrivals.begin()->second.kind))
            end(*each, *loss);
    }
}

/// Always the first member to have gone, so that late arrivals get the same error.
std::optional<error> gatherings::loss_in(const group& members, collective kind) const {
    const auto first =
        std::ranges::find_if(departures_, [&](auto& each) { return members.contains(each.first); });
    if (first == departures_.end()) return std::nullopt;
    const name gone{job_, first->first};
    return error(errc::peer_lost,
                 fmt::format("the {} cannot end: peer {} has {}", name_of(kind), gone,
                             first->second ? "died" : "left"),
                 gone);
}

std::size_t gatherings::size_of(const group& members) const noexcept {
    return members.is_subset() ? members.ranks().size() : static_cast<std::size_t>(size_);
}

collective_wait gatherings::wait_in(const gathering& open) const {
    collective_wait waiting{std::string(name_of(open.arrivals.begin()->second.kind)), open.number};
    for (int rank = 0; rank < size_; ++rank) {
        if (open.members.contains(rank) && !open.arrivals.contains(rank))
            waiting.missing.push_back(rank);
    }
    return waiting;
}

std::map<int, collective_wait> gatherings::waits() const {
    std::map<int, collective_wait> by_rank;
    for (const auto& [place, each] : open_) {
        if (!each->ended.has_waiters()) continue;
        const collective_wait waiting = wait_in(*each);
        for (const auto& [rank, request] : each->arrivals) {
            if (!each->given_up.contains(rank)) by_rank[rank] = waiting;
        }
    }
    return by_rank;
}

}  // namespace sideband::registry
