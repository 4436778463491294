#include "collective_client.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/io/host.hpp>

#include "limits.hpp"

namespace sideband::registry {

/// Checks it, and gives the whole job one spelling however it was written.
void collective_client::normalise(arrive_request& request) const {
    const oob::roster& job = link_.rpc->carrier().station().roster();
    const auto require = [&](bool holds, int rank, std::string_view problem) {
        if (holds) return;
        throw error(errc::invalid_argument,
                    fmt::format("in this {}, rank {} {}", name_of(request.kind), rank, problem));
    };
    const auto is_rank = [&](int rank) { return rank >= 0 && rank < job.job_size(); };
    for (const int rank : request.members.ranks())
        require(is_rank(rank), rank, "is not in the job");
    require(request.members.contains(job.self().rank), job.self().rank,
            "is the caller, but not a member");
    if (request.kind == collective::broadcast) {
        require(is_rank(request.root) && request.members.contains(request.root), request.root,
                "is the root, but not a member");
    }
    check_value_size(request.contribution.size());
    if (std::ssize(request.members.ranks()) == job.job_size()) request.members = group();
}

task<collective_client::tables> collective_client::take_part(arrive_request request,
                                                             const tables* known) {
    normalise(request);
    sequence& ours = sequences_[request.members];
    // Decided before the first await, so that a short timeout cannot put a rank out of step.
    const fiber* const caller = co_await detail::this_fiber();
    const bool was_cancelled = caller->cancelled();
    const result<mutex::guard> turn = co_await as_result(ours.turn.lock());
    if (was_cancelled || !turn)
        throw cancellation(fmt::format("the {}, not yet entered,", name_of(request.kind)));
    if (gate_) {
        ours.is_at_gate = true;
        static_cast<void>(co_await as_result(gate_()));
        ours.is_at_gate = false;
    }
    request.number = ++ours.entered;
    if (known != nullptr && !known->empty()) request.newest_known = known->back().first;
    tables opened;
    if (board* short_cut = board_for(request, ours)) {
        std::optional<table> brought = co_await short_cut->meet(request);
        if (brought) {
            ours.succeeded = request.number;
            opened.emplace_back(0, std::move(*brought));
            co_return opened;
        }
    }
    std::vector<table_reference> references = co_await link_.rpc->call(link_.server, request);
    ours.succeeded = request.number;

    for (table_reference& each : references) {
        if (known != nullptr) {
            const auto same = std::ranges::find(*known, each.id, &tables::value_type::first);
            if (same != known->end()) {
                opened.push_back(*same);
                continue;
            }
        }
        const std::uint64_t id = each.id;
        opened.emplace_back(id, open(std::move(each)));
    }
    co_return opened;
}

bool collective_client::is_busy() const noexcept {
    return std::ranges::any_of(sequences_, [](auto& each) {
        return each.second.turn.is_held() && !each.second.is_at_gate;
    });
}

void collective_client::start_over(name server, std::string shared_directory) noexcept {
    link_.server = server;
    shared_directory_ = std::move(shared_directory);
    board_.reset();
    for (auto& [members, each] : sequences_) each.entered = each.succeeded = 0;
}

/// A rank that stays away does no harm: the others tire of it, and go to the server too.
board* collective_client::board_for(const arrive_request& request, const sequence& ours) {
    if (request.members.is_subset() || ours.succeeded + 1 != request.number) return nullptr;
    endpoint& self = link_.rpc->carrier();
    const int size = self.station().roster().job_size();
    // Many programs only ever fence, and need not pay for it.
    if (!shared_directory_.empty() && request.kind != collective::fence &&
        size <= board::max_ranks) {
        const std::string path = board_path(std::exchange(shared_directory_, {}), self.id().job);
        try {
            board_.emplace(self.loop(), path, self.id().rank, size);
        } catch (const error& problem) {
            self.loop().log(layer::registry, log_level::warn, "{}", problem.what());
        }
    }
    return board_ ? &*board_ : nullptr;
}

table collective_client::open(table_reference reference) const {
    if (!reference.path.empty())
        return table(link_.rpc->carrier().loop().backend().host().map_file(reference.path));
    const auto kept = std::make_shared<const std::vector<std::byte>>(std::move(reference.bytes));
    return table({kept, *kept});
}

}  // namespace sideband::registry
