#include "attendance.hpp"

#include <fmt/format.h>

#include "../core/checks.hpp"

namespace sideband::launch {

void attendance::on_join(contact own) {
    const int rank = own.who.rank;
    registry_->on_join(own);
    linked_.insert(rank);
    ledger_->at(rank).contact = std::move(own);
    announce(rank);
}

void attendance::on_end(const rank_event& end) {
    // For the registry, a rank that joined goes when its link has been read to the end.
    if (!linked_.contains(end.rank)) {
        registry_->on_departure({id_, end.rank},
                                end.what != rank_event::kind::exited || end.value != 0);
    }
    announce(end.rank);
}

void attendance::on_disconnect(int rank, bool said_goodbye, const std::string& how) {
    ledger_->record_departure(rank, said_goodbye ? "has left" : how);
    registry_->on_departure({id_, rank}, !said_goodbye, how);
    linked_.erase(rank);
    announce(rank);
}

/// Wakes those who wait for the rank's address or for its departure, now that it has either.
void attendance::announce(int rank) {
    if (ledger_->at(rank).departure) departed_.notify_all();
    if (const auto entry = sought_.extract(rank)) entry.mapped().notify_all();
}

task<contact> attendance::locate(int rank) {
    const name who{id_, rank};
    if (rank < 0 || rank >= ledger_->size())
        throw no_such_peer(errc::addressee_unknown, who, ledger_->size());
    const job_ledger::rank_record& record = ledger_->at(rank);
    while (!record.contact && !record.departure) co_await sought_[rank].wait();
    if (!record.departure) co_return *record.contact;
    const departure& gone = ledger_->departures()[static_cast<std::size_t>(*record.departure)];
    throw error(errc::peer_lost, fmt::format("peer {} {}", who, gone.how), who);
}

task<std::vector<departure>> attendance::departures_after(std::uint64_t known) {
    const std::vector<departure>& all = ledger_->departures();
    while (all.size() <= known && std::ssize(all) < ledger_->size()) co_await departed_.wait();
    co_return tail(all, known);
}

}  // namespace sideband::launch
