#include "supervised_job.hpp"

#include <csignal>

#include <fmt/format.h>

#include <sideband/io/timers.hpp>
#include <sideband/launch/session.hpp>

namespace sideband::launch {
namespace {

/// The one daemon so far shares the head's process and name.
constexpr name daemon_name = head_name;

/// How long blame waits for a suspect's end: one that was pleaded, and one that merely left first.
constexpr duration plea_patience = std::chrono::seconds(2);
constexpr duration suspicion_patience = std::chrono::milliseconds(250);

constexpr duration survey_patience = std::chrono::milliseconds(500);

template <class T>
std::vector<T> tail(const std::vector<T>& all, std::uint64_t known) {
    return {all.begin() + static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(known, all.size())),
            all.end()};
}

}  // namespace

supervised_job::supervised_job(oob::rpc& over, iof::router& output, registry::server& shared,
                               job_id id, job_spec spec, std::string host,
                               std::optional<name> parent)
    : rpc_(&over),
      output_(&output),
      registry_(&shared),
      id_(id),
      spec_(std::move(spec)),
      parent_(parent),
      ledger_(spec_.checked_size(), std::move(host)) {}

task<> supervised_job::supervise() {
    while (!was_started() && !is_cleared_) co_await changed_.wait();
    const time_point deadline = spec_.timeout ? later_by(now(), *spec_.timeout) : never;
    while (!ledger_.has_ended() && !is_ending_) {
        if (!verdict_ && ledger_.has_failure()) {
            co_await reach_verdict();
            continue;
        }
        const bool in_time = co_await await_change(deadline);
        if (in_time) continue;
        std::vector<rank_status> stuck = co_await status();
        if (is_ending_ || ledger_.has_ended()) break;
        if (!verdict_) {
            verdict_ = {.status = job_result::timed_out,
                        .message = "the job timed out after " + format_duration(*spec_.timeout)};
        }
        verdict_->stuck = std::move(stuck);
        end_all(SIGTERM);
    }
    if (!verdict_ && ledger_.has_failure()) co_await reach_verdict();
    while (!is_cleared_ || !linked_.empty()) co_await changed_.wait();
    registry_->end_job(id_);
    output_->end_job(id_);
    co_await output_->flush({id_, any_rank});
    co_await registry_->let_tools_catch_up();
    is_finished_ = true;
    changed_.notify_all();
}

/// False if the deadline came first.
task<bool> supervised_job::await_change(time_point deadline) {
    const result<> changed = co_await as_result(
        with_timeout(changed_.wait(), deadline == never ? duration::max() : deadline - now()));
    co_return changed.has_value();
}

task<> supervised_job::reach_verdict() {
    const time_point first_failure = now();
    for (bool patient = true; !verdict_;) {
        if (const auto culprit = ledger_.culprit(patient)) {
            verdict_ = ledger_.blame(*culprit);
        } else {
            const duration patience = ledger_.has_plea() ? plea_patience : suspicion_patience;
            patient = co_await await_change(first_failure + patience);
        }
    }
    if (spec_.keep_going) co_return;
    // If the failure is the answer to a Ctrl-C or the like, the others have been told once already.
    const bool were_told = verdict_->status == 128 + last_broadcast_ &&
                           (last_broadcast_ == SIGINT || last_broadcast_ == SIGTERM);
    end_all(were_told ? 0 : SIGTERM);
}

void supervised_job::end_all(int signal) {
    if (std::exchange(is_ending_, true)) return;
    rpc_->notify(daemon_name, end_ranks{{id_, any_rank}, signal});
    changed_.notify_all();
}

void supervised_job::abort(std::string message) {
    if (is_cleared_) return;
    // A failure that has yet to be judged came first. Ranks that die from here on are not to blame.
    if (const auto culprit = ledger_.culprit(false); culprit && !verdict_)
        verdict_ = ledger_.blame(*culprit);
    if (!verdict_ && !ledger_.has_ended())
        verdict_ = {.status = 128 + SIGTERM, .message = std::move(message)};
    end_all(SIGTERM);
}

task<> supervised_job::start() {
    if (was_started() || is_ending_) {
        throw error(errc::invalid_argument, fmt::format("job {} has already been {}", id_,
                                                        is_ending_ ? "ended" : "started"));
    }
    started_at_ = now();
    rpc_->notify(daemon_name, start_ranks{id_});
    changed_.notify_all();
    while (!ledger_.has_launched()) co_await changed_.wait();
    if (const auto failure = ledger_.start_failure()) throw error(*failure);
}

void supervised_job::check_rank(int rank) const {
    if (rank >= any_rank && rank < ledger_.size()) return;
    throw error(errc::not_found,
                fmt::format("job {} has no rank {}: it has {}", id_, rank, ledger_.size()));
}

task<> supervised_job::terminate(int rank) {
    check_rank(rank);
    if (rank == any_rank) {
        abort("the job was terminated");
    } else if (!ledger_.at(rank).end) {
        ledger_.at(rank).excused = true;
        co_await rpc_->call(daemon_name, end_ranks{{id_, rank}, SIGTERM});
    }
}

task<> supervised_job::signal(int rank, int number) {
    check_rank(rank);
    if (number <= 0 || number >= NSIG)
        throw error(errc::invalid_argument, fmt::format("{} is not a signal", number));
    if (!was_started())
        throw error(errc::invalid_argument, fmt::format("job {} has not been started", id_));
    if (rank == any_rank) last_broadcast_ = number;
    co_await rpc_->call(daemon_name, signal_ranks{{id_, rank}, number});
}

task<job_result> supervised_job::wait() {
    while (!is_finished_) co_await changed_.wait();
    co_return verdict_.value_or(job_result());
}

task<std::vector<rank_event>> supervised_job::events_after(std::uint64_t known) {
    while (ledger_.events().size() <= known && !ledger_.is_complete()) co_await changed_.wait();
    co_return tail(ledger_.events(), known);
}

task<std::vector<departure>> supervised_job::departures_after(std::uint64_t known) {
    while (ledger_.departures().size() <= known && !ledger_.has_ended()) co_await departed_.wait();
    co_return tail(ledger_.departures(), known);
}

task<contact> supervised_job::locate(int rank) {
    const name who{id_, rank};
    if (rank < 0 || rank >= ledger_.size()) {
        throw error(errc::addressee_unknown,
                    fmt::format("there is no {}: its job has {} ranks", who, ledger_.size()), who);
    }
    const job_ledger::rank_record& record = ledger_.at(rank);
    while (!record.contact && !record.departure) co_await sought_[rank].wait();
    if (!record.departure) co_return *record.contact;
    const departure& gone = ledger_.departures()[static_cast<std::size_t>(*record.departure)];
    throw error(errc::peer_lost, fmt::format("peer {} {}", who, gone.how), who);
}

task<std::vector<rank_status>> supervised_job::status() {
    std::vector<rank_status> rows;
    rows.reserve(static_cast<std::size_t>(ledger_.size()));
    scope surveys(rpc_->carrier().loop());
    for (int rank = 0; rank < ledger_.size(); ++rank) {
        rows.push_back(ledger_.status_of(rank));
        if (ledger_.at(rank).contact && !ledger_.at(rank).departure)
            surveys.spawn(survey(rows.back()));
    }
    co_await surveys.join();
    for (auto& [rank, waiting] : registry_->waits_in(id_)) {
        rows[static_cast<std::size_t>(rank)].collective = std::move(waiting);
    }
    co_return rows;
}

task<> supervised_job::survey(rank_status& row) {
    auto answer = co_await as_result(rpc_->call({id_, row.rank}, survey_rank{}, survey_patience));
    row = ledger_.status_of(row.rank);
    if (answer) row.activity = std::move(*answer);
    if (answer.code() == errc::timed_out)
        row.state = "busy: it is computing, stopped or blocked outside Sideband";
}

job_summary supervised_job::summary() const {
    job_state state = was_started() ? job_state::running : job_state::created;
    if (is_ending_) state = job_state::ending;
    if (is_finished_) state = job_state::finished;
    return {.id = id_,
            .parent = parent_,
            .command = spec_.programs.front().command,
            .size = ledger_.size(),
            .running = ledger_.running(),
            .state = state,
            .age = now() - started_at_.value_or(now())};
}

void supervised_job::on_join(int rank, contact own) {
    registry_->on_join(own);
    linked_.insert(rank);
    ledger_.at(rank).contact = std::move(own);
    announce(rank);
}

void supervised_job::on_event(const rank_event& event) {
    ledger_.record(event);
    if (!event.cause.empty()) {
        const name who{id_, event.rank};
        // For the registry, a rank that joined goes when its link has been read to the end.
        if (linked_.contains(event.rank)) {
            rpc_->carrier().station().notice_departure(who, event.cause);
        } else {
            registry_->on_departure(who,
                                    event.what != rank_event::kind::exited || event.value != 0);
        }
    }
    announce(event.rank);
    changed_.notify_all();
}

void supervised_job::on_disconnect(int rank, bool said_goodbye) {
    ledger_.record_departure(rank, said_goodbye ? "has left" : "has died");
    registry_->on_departure({id_, rank}, !said_goodbye);
    linked_.erase(rank);
    if (linked_.empty()) changed_.notify_all();
    announce(rank);
}

void supervised_job::on_cleared() {
    is_cleared_ = true;
    changed_.notify_all();
}

/// Wakes those who wait for the rank's address or for its departure, if it has either.
void supervised_job::announce(int rank) {
    const job_ledger::rank_record& record = ledger_.at(rank);
    if (record.departure) departed_.notify_all();
    if (!record.departure && !record.contact) return;
    if (const auto entry = sought_.extract(rank)) entry.mapped().notify_all();
}

}  // namespace sideband::launch
