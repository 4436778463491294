#include <algorithm>
#include <csignal>
#include <set>

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <sideband/sideband.hpp>

#include "all_jobs.hpp"
#include "commands.hpp"
#include "plan.hpp"
#include "restart.hpp"
#include "retries.hpp"
#include "run_signals.hpp"
#include "run_streams.hpp"
#include "start_up.hpp"

namespace sideband::command {
namespace {

constexpr std::string_view stall_report = "some output was dropped, because its reader had stalled";

struct attempt {
    ending end;
    std::optional<accident> suffered;
};

/// One job under the command, with any that its ranks create.
class supervisor {
public:
    supervisor(io::loop& loop, run_options& chosen)
        : loop_(&loop),
          chosen_(chosen),
          caught_(loop, watched_signals(chosen)),
          launcher_(loop, chosen_.places),
          streams_(loop, launcher_),
          signals_(loop, caught_, launcher_, chosen) {}

    task<attempt> run(bool is_retry) {
        const int status = co_await supervise(is_retry);
        if (signals_.told_to_end() != 0) accident_.reset();
        if (accident_) accident_->has_read_input = streams_.has_read_input();
        const ending end{status, status == 128 + SIGINT && signals_.was_interrupted()};
        co_return attempt{end, accident_};
    }

private:
    task<int> supervise(bool is_retry) {
        const auto creation =
            co_await as_result(create_job(*loop_, launcher_, chosen_, signals_, is_retry));
        if (!creation && is_retry) co_return co_await blame_hosts(creation.error());
        const std::variant<job, int>& created = *creation;
        if (const int* status = std::get_if<int>(&created)) co_return *status;
        const job& main = std::get<job>(created);
        std::optional<cr::snapshot_number> source;
        if (chosen_.takes_checkpoints()) source = co_await enable_checkpoints(main);
        co_await streams_.connect(main, chosen_, source.has_value());
        signals_.relay_to(main);
        const auto [ended, abandoned, forsaken] =
            co_await race(see_through(main), abandon_if_stalled(), abandon_silent_hosts(main));
        if (!ended && forsaken && *forsaken) {
            co_await complain(*loop_, **forsaken);
            co_return 128 + SIGINT;
        }
        if (!ended && abandoned && *abandoned) {
            const std::string_view lapse = signals_.told_to_end() == 0 ? "timed out; " : "";
            const std::string report = fmt::format("sideband: {}{}\n", lapse, stall_report);
            // Standard error may be what has stalled.
            static_cast<void>(co_await as_result(
                with_timeout(complain(*loop_, report), std::chrono::milliseconds(200))));
            co_return **abandoned;
        }
        co_return *ended;
    }

    /// A host that is going down first loses its ranks, and then fails to start.
    task<int> blame_hosts(error failure) {
        std::vector<host_status> hosts = co_await launcher_.hosts();
        if (std::ranges::none_of(hosts, &host_status::failed_to_start)) throw error(failure);
        accident_ = {std::move(hosts)};
        const std::string report = fmt::format("sideband: {}\n", failure.what());
        co_await complain(*loop_, report);
        co_return 1;
    }

    task<std::optional<cr::snapshot_number>> enable_checkpoints(const job& main) {
        auto enabling = launcher_.enable_checkpoints(main, chosen_.checkpoints);
        const auto source = co_await as_result(std::move(enabling));
        if (!source) co_await launcher_.shutdown();
        co_return *source;
    }

    task<int> see_through(job main) {
        const time_point deadline = later_by(loop_->now(), time_allowed());
        // The result says why, if a rank cannot start.
        static_cast<void>(co_await as_result(main.start()));
        const job_result outcome = co_await main.wait();
        const bool in_time = co_await outlast_other_jobs(deadline);
        const std::optional<job_result> overlooked = co_await launcher_.overlooked_failure();
        const bool was_meant_to_end = outcome.was_cut_short || !in_time || streams_.failure();
        if (chosen_.max_restarts != 0 && outcome.culprit && !was_meant_to_end) {
            std::vector<host_status> hosts = co_await launcher_.hosts();
            accident_ = {std::move(hosts)};
        }
        // Tools that were waiting for the end are answered first, and the loop's next turn sends
        // that.
        static_cast<void>(co_await as_result(launcher_.shutdown()));
        co_await yield();

        int status = outcome.status;
        std::string message = outcome.message;
        if (status == 0 && overlooked) {
            status = overlooked->status;
            message = overlooked->message;
        }
        if (status == 0 && !in_time) {
            status = job_result::timed_out;
            message =
                "a job that a rank created timed out after " + format_duration(time_allowed());
        }
        if (status == 0 && streams_.has_dropped_output()) {
            status = status_when_stalled();
            message = stall_report;
        }
        if (const auto& failure = streams_.failure()) {
            // As for any program, a reader that has had enough is not worth a message.
            const bool has_had_enough = failure->code() == std::errc::broken_pipe;
            if (!outcome.culprit) {
                if (has_had_enough) co_return 128 + SIGPIPE;
                status = 1;
                message = failure->what();
            } else if (!has_had_enough) {
                message += fmt::format("\nsideband: {}", failure->what());
            }
        }
        if (status != 0) {
            const std::string report =
                fmt::format("sideband: {}\n{}", message, describe(outcome.stuck, main.id()));
            co_await complain(*loop_, report);
        }
        co_return signals_.is_impatient() ? 128 + SIGINT : status;
    }

    /// Jobs that ranks created may outlive them, but not the timeout. False if any had to be ended.
    task<bool> outlast_other_jobs(time_point deadline) {
        const result<> waited =
            co_await as_result(with_timeout(wait_for_all(launcher_), deadline - loop_->now()));
        if (waited) co_return true;
        const int late = co_await terminate_all(launcher_);
        co_await wait_for_all(launcher_);
        co_return late == 0;
    }

    /// A reader that never reads must not keep alive a job that has been told to end.
    task<std::optional<int>> abandon_if_stalled() {
        if (signals_.told_to_end() == 0) {
            const result<> told =
                co_await as_result(with_timeout(signals_.told().wait(), time_allowed()));
            // The job has ended by itself, and the first throw of a process is slow.
            if (told.code() == errc::cancelled) co_return std::nullopt;
        }
        co_await await_stall();
        streams_.drop_output();
        // That lets the job finish and say why, unless a tool or standard error has stalled too.
        co_await sleep_for(std::chrono::seconds(1));
        co_return status_when_stalled();
    }

    /// A second Ctrl-C must not wait for a host's heartbeats to run out. Gives what to say of it.
    task<std::optional<std::string>> abandon_silent_hosts(job main) {
        while (!signals_.is_impatient()) {
            const result<> told = co_await as_result(signals_.told().wait());
            if (!told) co_return std::nullopt;
        }
        for (;;) {
            co_await sleep_for(host_patience);
            const std::vector<rank_status> ranks = co_await main.status();
            std::set<std::string> hosts;
            for (const rank_status& each : ranks) {
                if (each.is_running) hosts.insert(each.host);
            }
            if (hosts.empty()) continue;
            co_return fmt::format(
                "sideband: no answer from {}, whose ranks will be killed there once the launcher "
                "is missed\n",
                fmt::join(hosts, ", "));
        }
    }

    /// Until the ranks have gone and their output has stopped moving.
    task<> await_stall() {
        for (std::optional<std::uint64_t> seen;;) {
            const duration patience =
                signals_.is_impatient() ? duration::zero() : chosen_.spec.grace;
            const result<> told_again = co_await as_result(with_timeout(
                signals_.told().wait(), std::min<duration>(patience, std::chrono::hours(1)) +
                                            std::chrono::milliseconds(200)));
            const std::vector<job_summary> known = co_await launcher_.jobs();
            const std::uint64_t moved = streams_.bytes_written();
            if (told_again || std::ranges::any_of(known, &job_summary::running)) {
                seen.reset();
            } else if (std::exchange(seen, moved) == moved) {
                co_return;
            }
        }
    }

    [[nodiscard]] int status_when_stalled() const noexcept {
        return signals_.told_to_end() != 0 ? 128 + signals_.told_to_end() : job_result::timed_out;
    }

    [[nodiscard]] duration time_allowed() const noexcept {
        return chosen_.spec.timeout.value_or(duration::max());
    }

    io::loop* loop_;
    run_options& chosen_;
    io::signal_stream caught_;
    launcher launcher_;
    job_streams streams_;
    signal_relay signals_;
    std::optional<accident> accident_;
};

/// Each has a launcher of its own, in which the job has the same names.
task<attempt> try_once(io::loop& loop, run_options& chosen, bool is_retry) {
    supervisor job(loop, chosen);
    co_return co_await job.run(is_retry);
}

}  // namespace

task<ending> run(io::loop& loop, run_options chosen) {
    io::host& host = loop.backend().host();
    job_spec& spec = chosen.spec;
    if (chosen.is_restart) co_await recall_options(loop, chosen);
    complete_plan(loop.backend(), chosen);
    if (chosen.dry_run) {
        const std::string plan = describe_plan(loop.backend(), std::move(chosen));
        co_await print(loop, STDOUT_FILENO, plan);
        co_return ending();
    }
    // As under nohup, which leaves it open for writing only.
    if ((::fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY) spec.input_rank.reset();
    spec.output_terminal = host.terminal_size_of(STDOUT_FILENO);
    spec.error_terminal = host.terminal_size_of(STDERR_FILENO);
    if (chosen.takes_checkpoints()) record_options(loop.backend(), chosen);
    for (retries further(loop, chosen);;) {
        co_await further.begin();
        const attempt made = co_await try_once(loop, chosen, further.has_retried());
        if (!made.suffered) co_return made.end;
        const bool goes_on = co_await further.recover_from(*made.suffered);
        if (!goes_on) co_return made.end;
    }
}

}  // namespace sideband::command
