#include "supervised_job.hpp"

#include <csignal>

#include <fmt/format.h>

#include <sideband/io/timers.hpp>

#include "../core/checks.hpp"

namespace sideband::launch {
namespace {

/// How long blame waits for a suspect's end: one that was pleaded, and one that merely left first.
constexpr duration plea_patience = std::chrono::seconds(2);
constexpr duration suspicion_patience = std::chrono::milliseconds(250);

constexpr duration survey_patience = std::chrono::milliseconds(500);

/// Ranks tend to leave together, so each departure waits this long to share a message.
constexpr duration departure_pause = std::chrono::milliseconds(2);

}  // namespace

supervised_job::supervised_job(head_parts parts, job_id id, job_spec spec,
                               std::optional<name> parent)
    : parts_(parts),
      id_(id),
      spec_(std::move(spec)),
      parent_(parent),
      ledger_(parts.daemons->host_names(), parts.daemons->siting_of(id).host_of),
      attendance_(id, ledger_, *parts.registry),
      uncleared_(parts.daemons->siting_of(id).daemons),
      tasks_(parts.rpc->carrier().loop()) {}

task<> supervised_job::supervise() {
    while (!was_started() && !is_cleared()) co_await changed_.wait();
    const time_point deadline = spec_.timeout ? later_by(now(), *spec_.timeout) : never;
    while (!is_over() && !is_ending_) {
        if (!verdict_ && ledger_.has_failure()) {
            co_await reach_verdict();
            continue;
        }
        const bool in_time = co_await await_change(deadline);
        if (in_time) continue;
        std::vector<rank_status> stuck = co_await status();
        if (is_ending_ || is_over()) break;
        const std::string lapse = "the job timed out after " + format_duration(*spec_.timeout);
        if (verdict_) {
            verdict_->message += ", and then " + lapse;
        } else {
            verdict_ = {.status = job_result::timed_out, .message = lapse};
        }
        verdict_->was_cut_short = true;
        verdict_->stuck = std::move(stuck);
        end_all(SIGTERM);
    }
    if (!verdict_ && ledger_.has_failure()) co_await reach_verdict();
    while (!is_cleared() || attendance_.has_links()) co_await changed_.wait();
    if (!verdict_ && lost_output_) verdict_ = {.status = 1, .message = *lost_output_};
    parts_.registry->end_job(id_);
    parts_.output->end_job(id_);
    co_await parts_.output->await_sinks({id_, any_rank});
    co_await parts_.registry->let_tools_catch_up();
    parts_.daemons->release(id_);
    is_finished_ = true;
    changed_.notify_all();
}

/// False if the deadline came first.
task<bool> supervised_job::await_change(time_point deadline) {
    const result<> changed = co_await as_result(with_timeout(changed_.wait(), deadline - now()));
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
    parts_.daemons->tell(id_, tracked<end_ranks>{.order = {{id_, any_rank}, signal}});
    changed_.notify_all();
}

void supervised_job::abort(std::string message, int status, std::optional<int> blamed) {
    if (is_cleared() && dependants_ == 0) return;
    // A failure that has yet to be judged came first. Ranks that die from here on are not to blame.
    if (const auto culprit = ledger_.culprit(false); culprit && !verdict_)
        verdict_ = ledger_.blame(*culprit);
    if (!verdict_ && !is_over()) {
        verdict_ = {.status = status, .message = std::move(message), .culprit = blamed};
        is_answered_for_ = !blamed;
    }
    end_all(SIGTERM);
}

std::optional<job_result> supervised_job::overlooked_failure() const {
    if (!parent_ || !verdict_ || verdict_->succeeded() || is_answered_for_) return std::nullopt;
    if (last_broadcast_ != 0 && verdict_->status == 128 + last_broadcast_) return std::nullopt;
    return job_result{.status = verdict_->status,
                      .message = fmt::format("job {} failed, and {}, which created it, did not "
                                             "wait for it: {}",
                                             id_, *parent_, verdict_->message)};
}

void supervised_job::count_dependants(int more) noexcept {
    dependants_ += more;
    changed_.notify_all();
}

task<> supervised_job::start() {
    if (was_started() || is_ending_) {
        throw error(errc::invalid_argument, fmt::format("job {} has already been {}", id_,
                                                        is_ending_ ? "ended" : "started"));
    }
    started_at_ = now();
    parts_.daemons->tell(id_, start_ranks{id_, image_, parts_.daemons->shares_machine(id_)});
    changed_.notify_all();
    while (!ledger_.has_launched()) co_await changed_.wait();
    if (const auto failure = ledger_.start_failure()) {
        note_told();
        throw error(*failure);
    }
}

task<> supervised_job::terminate(int rank) {
    check_targets(errc::not_found, {id_, rank}, ledger_.size());
    if (rank == any_rank) {
        abort("the job was terminated");
        if (verdict_ && !is_finished_) verdict_->was_cut_short = true;
    } else if (!ledger_.at(rank).end) {
        ledger_.at(rank).excused = true;
        co_await parts_.daemons->ask({id_, rank}, end_ranks{{id_, rank}, SIGTERM});
    }
}

task<> supervised_job::signal(int rank, int number) {
    check_targets(errc::not_found, {id_, rank}, ledger_.size());
    if (number <= 0 || number >= NSIG)
        throw error(errc::invalid_argument, fmt::format("{} is not a signal", number));
    if (!was_started())
        throw error(errc::invalid_argument, fmt::format("job {} has not been started", id_));
    if (rank == any_rank && number != SIGCONT) last_broadcast_ = number;
    co_await parts_.daemons->ask({id_, rank}, signal_ranks{{id_, rank}, number});
}

task<job_result> supervised_job::wait() {
    while (!is_finished_) co_await changed_.wait();
    co_return verdict_.value_or(job_result());
}

task<std::vector<rank_event>> supervised_job::events_after(std::uint64_t known) {
    while (ledger_.events().size() <= known && !ledger_.is_complete()) co_await changed_.wait();
    co_return tail(ledger_.events(), known);
}

task<std::vector<rank_status>> supervised_job::status() {
    std::vector<rank_status> rows;
    rows.reserve(static_cast<std::size_t>(ledger_.size()));
    scope surveys(parts_.rpc->carrier().loop());
    for (int rank = 0; rank < ledger_.size(); ++rank) {
        rows.push_back(ledger_.status_of(rank));
        if (ledger_.at(rank).contact && !ledger_.at(rank).departure)
            surveys.spawn(survey(rows.back()));
    }
    co_await surveys.join();
    for (auto& [rank, waiting] : parts_.registry->waits_in(id_)) {
        rows[static_cast<std::size_t>(rank)].collective = std::move(waiting);
    }
    co_return rows;
}

task<> supervised_job::survey(rank_status& row) {
    auto answer =
        co_await as_result(parts_.rpc->call({id_, row.rank}, survey_rank{}, survey_patience));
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

void supervised_job::on_event(const rank_event& event) {
    ledger_.record(event);
    if (!event.cause.empty()) attendance_.on_end(event);
    changed_.notify_all();
}

void supervised_job::on_disconnect(int rank, bool said_goodbye) {
    attendance_.on_disconnect(rank, said_goodbye);
    if (!attendance_.has_links() || ledger_.at(rank).end) changed_.notify_all();
}

void supervised_job::on_cleared(int daemon) {
    uncleared_.erase(daemon);
    changed_.notify_all();
}

/// Its ranks are killed by the keeper, or by the daemon itself once it finds that it is cut off.
void supervised_job::on_host_lost(int daemon, const std::string& why) {
    using kind = rank_event::kind;
    if (is_finished_) return;
    const auto& ranks_on = parts_.daemons->siting_of(id_).ranks_on;
    if (!ranks_on.contains(daemon)) return;
    const std::string how = "was lost: " + why;
    for (const int rank : ranks_on.at(daemon)) {
        const job_ledger::rank_record& record = ledger_.at(rank);
        attendance_.on_disconnect(rank, false, how);
        if (!record.end) {
            on_event(record.process_id != 0
                         ? rank_event{rank, kind::signalled, SIGKILL, how}
                         : rank_event{rank, kind::failed_to_start, EHOSTDOWN, how});
        } else if (!record.is_output_complete) {
            lost_output_ = fmt::format("some output of rank {} may have been lost: {}", rank, why);
        }
        if (!record.is_output_complete) on_event({rank, kind::output_complete});
    }
    on_cleared(daemon);
}

void supervised_job::add_follower(int daemon) {
    if (followers_.empty()) tasks_.spawn(tell_followers());
    followers_.insert(daemon);
    if (departures_told_ == 0) return;
    note_departures so_far{id_, ledger_.departures()};
    so_far.news.resize(departures_told_);
    parts_.daemons->tell(std::set{daemon}, so_far);
}

task<> supervised_job::tell_followers() {
    while (std::cmp_less(departures_told_, ledger_.size())) {
        co_await attendance_.departures_after(departures_told_);
        co_await sleep_for(departure_pause);
        if (is_finished_) co_return;
        const note_departures news{id_, tail(ledger_.departures(), departures_told_)};
        parts_.daemons->tell(followers_, news);
        departures_told_ += news.news.size();
    }
}

}  // namespace sideband::launch
