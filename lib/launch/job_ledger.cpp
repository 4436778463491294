#include "job_ledger.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include <fmt/format.h>

namespace sideband::launch {
namespace {

using kind = rank_event::kind;

/// As a shell would give it.
int status_for(const rank_event& end) {
    if (end.what == kind::exited) return end.value;
    if (end.what == kind::signalled) return 128 + end.value;
    // Its job was killed during start-up, which says nothing against its program.
    if (end.value == ECANCELED) return 128 + SIGKILL;
    return end.value == ENOENT ? 127 : 126;
}

}  // namespace

void job_ledger::record(const rank_event& event) {
    rank_record& rank = at(event.rank);
    events_.push_back(event);
    if (event.what == kind::started) {
        rank.process_id = event.value;
        ++started_;
    } else if (event.what == kind::output_complete) {
        rank.is_output_complete = true;
        ++silent_;
    } else {
        if (event.what == kind::failed_to_start) ++unstartable_;
        ++ended_;
        rank.end = event;
        record_departure(event.rank, event.cause);
        if (!has_failed(event.rank)) return;
        // A loss makes a rank exit, or at worst abort. Any other signal has a cause of its own.
        const bool may_be_victim = event.what == kind::exited || event.value == SIGABRT;
        if (!rank.suspect && rank.contact && may_be_victim)
            rank.suspect = earlier_leaver(event.rank);
        failures_.push_back(event.rank);
    }
}

void job_ledger::record_departure(int rank, std::string how) {
    if (at(rank).departure) return;
    at(rank).departure = static_cast<int>(departures_.size());
    departures_.push_back({rank, std::move(how)});
}

void job_ledger::record_plea(int rank, int lost) {
    if (lost < 0 || lost >= size() || lost == rank) return;
    at(rank).suspect = lost;
    at(rank).pleaded = true;
}

std::optional<int> job_ledger::earlier_leaver(int rank) const {
    // Only the first failure needs one: any later is outranked by it, or is its suspect.
    if (has_failure()) return std::nullopt;
    for (const departure& each : departures_) {
        if (each.rank == rank) break;
        if (!at(each.rank).end && !at(each.rank).pleaded) return each.rank;
    }
    return std::nullopt;
}

bool job_ledger::has_failed(int rank) const {
    return at(rank).end && !at(rank).excused && status_for(*at(rank).end) != 0;
}

const std::string& job_ledger::host_of(int rank) const {
    return hosts_.at(static_cast<std::size_t>(host_of_.at(static_cast<std::size_t>(rank))));
}

bool job_ledger::has_plea() const noexcept {
    return std::ranges::any_of(failures_, [&](int rank) { return at(rank).pleaded; });
}

std::optional<int> job_ledger::culprit(bool patient) const {
    if (!has_failure()) return std::nullopt;
    int blamed = failures_.front();
    // Bounded, since two ranks may each plead the other.
    for (std::size_t step = 0; step < failures_.size() && at(blamed).suspect; ++step) {
        const int suspect = *at(blamed).suspect;
        if (patient && !at(suspect).end) return std::nullopt;
        if (!has_failed(suspect)) break;
        blamed = suspect;
    }
    return blamed;
}

job_result job_ledger::blame(int rank) const {
    const rank_event& end = at(rank).end.value();
    return {.status = status_for(end),
            .message = fmt::format("rank {} on {} {}", rank, host_of(rank), end.cause),
            .culprit = rank};
}

std::optional<error> job_ledger::start_failure() const {
    const auto first = std::ranges::find(events_, kind::failed_to_start, &rank_event::what);
    if (first == events_.end()) return std::nullopt;
    return error({first->value, std::generic_category()}, blame(first->rank).message);
}

rank_status job_ledger::status_of(int rank) const {
    const rank_record& record = at(rank);
    std::string state = record.process_id == 0 ? "not started" : "running";
    if (record.departure) state = "running, and has left the job";
    if (record.end) state = record.end->cause;
    return {.rank = rank,
            .host = host_of(rank),
            .process_id = record.process_id,
            .state = state,
            .is_running = record.process_id != 0 && !record.end};
}

}  // namespace sideband::launch
