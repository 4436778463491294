#include "adopting_head.hpp"

#include <fmt/format.h>

#include <sideband/io/timers.hpp>
#include <sideband/launch/session.hpp>

#include "rendezvous/vigil.hpp"

namespace sideband::launch {

adopting_head::adopting_head(io::loop& loop, const secret& key, std::string_view addresses,
                             int size, duration limit, bool keep_vigils)
    : endpoint_(loop, head_name, key, addresses),
      rpc_(endpoint_),
      registry_(rpc_, ""),
      ledger_(size, ""),
      attendance_(job, ledger_, registry_),
      silent_beats_(size),
      tasks_(loop) {
    registry_.begin_job(job, size);
    const auto is_ours = [size](name who) { return who.job == job && who.rank < size; };
    const auto check_job = [](job_id asked) {
        if (asked != job) throw error(errc::not_found, fmt::format("there is no job {}", asked));
    };
    rpc_.serve<join_job>([this, is_ours](name rank, join_job request) {
        if (!is_ours(rank))
            throw error(errc::not_found, fmt::format("the job has {} ranks", ledger_.size()));
        attendance_.on_join(std::move(request.own));
        return welcome{};
    });
    rpc_.serve<locate_rank>([this, check_job](name /*rank*/, locate_rank request) {
        check_job(request.who.job);
        return attendance_.locate(request.who.rank);
    });
    rpc_.serve<fetch_departures>([this, check_job](name /*rank*/, fetch_departures request) {
        check_job(request.job);
        return attendance_.departures_after(request.known);
    });
    // Blame is the business of whatever launched the job.
    rpc_.serve<plead_loss>([](name /*rank*/, plead_loss) {});
    rpc_.serve<vigil_beat>([this](name vigil, vigil_beat) { silent_beats_.at(vigil.rank) = 0; });
    rpc_.on_departure([this, is_ours](name gone) {
        if (is_ours(gone))
            attendance_.on_disconnect(gone.rank, endpoint_.station().roster().said_goodbye(gone));
    });
    tasks_.spawn(give_up_on_silent(limit, keep_vigils));
}

task<> adopting_head::give_up_on_silent(duration limit, bool keep_vigils) {
    for (;;) {
        co_await sleep_for(limit / vigil_beats);
        for (int rank = 0; rank < ledger_.size(); ++rank) {
            const job_ledger::rank_record& record = ledger_.at(rank);
            const bool is_watched = !record.contact || (keep_vigils && rank != 0);
            if (record.departure || !is_watched || ++silent_beats_[rank] < vigil_beats) continue;
            const std::string how =
                (record.contact ? "has been silent for " : "did not join within ") +
                format_duration(limit);
            attendance_.on_disconnect(rank, false, how);
            endpoint_.station().notice_departure({job, rank}, how);
        }
    }
}

task<> adopting_head::wait() {
    while (std::ssize(ledger_.departures()) < ledger_.size())
        co_await attendance_.departures_after(ledger_.departures().size());
}

}  // namespace sideband::launch
