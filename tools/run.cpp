#include <algorithm>
#include <csignal>
#include <set>

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <sideband/sideband.hpp>

#include "commands.hpp"
#include "plan.hpp"
#include "restart.hpp"
#include "start_up.hpp"

namespace sideband::command {
namespace {

/// How much output `sideband logs` can show.
constexpr std::size_t log_bytes = std::size_t{1} << 20U;

std::vector<int> watched_signals(const run_options& chosen) {
    std::vector<int> numbers{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP};
    if (chosen.checkpoint_signal != 0) numbers.push_back(chosen.checkpoint_signal);
    return numbers;
}

/// How long a signal from the keyboard waits for the hosts to act on it.
constexpr duration host_patience = std::chrono::seconds(2);

/// One job under the command, with any that its ranks create.
class supervisor {
public:
    supervisor(io::loop& loop, run_options& chosen)
        : loop_(&loop),
          chosen_(chosen),
          signals_(loop, watched_signals(chosen)),
          launcher_(loop, chosen_.places),
          helpers_(loop) {}

    task<int> run() {
        std::vector<int> deferred;
        const auto created = co_await create_job(*loop_, launcher_, chosen_, signals_, deferred);
        if (const int* status = std::get_if<int>(&created)) co_return *status;
        const job& main = std::get<job>(created);
        std::optional<cr::snapshot_number> source;
        if (takes_checkpoints()) source = co_await enable_checkpoints(main);
        co_await connect_streams(main, source.has_value());
        helpers_.spawn(relay_signals(main));
        for (const int each : deferred) {
            if (each != chosen_.checkpoint_signal) helpers_.spawn(signal_all(each));
        }
        const auto [ended, abandoned, forsaken] =
            co_await race(see_through(main), abandon_if_stalled(), abandon_silent_hosts(main));
        if (!ended && forsaken && *forsaken) {
            static_cast<void>(co_await as_result(print(*loop_, STDERR_FILENO, **forsaken)));
            co_return 128 + SIGINT;
        }
        if (!ended && abandoned && *abandoned) co_return **abandoned;
        co_return *ended;
    }

    /// If the job failed in a way that a restart may mend, the hosts as they then were.
    [[nodiscard]] const std::optional<std::vector<host_status>>& accident() const noexcept {
        return accident_;
    }

private:
    [[nodiscard]] bool takes_checkpoints() const noexcept {
        return !chosen_.checkpoints.directory.empty();
    }

    task<std::optional<cr::snapshot_number>> enable_checkpoints(const job& main) {
        auto enabling = launcher_.enable_checkpoints(main, chosen_.checkpoints);
        const auto source = co_await as_result(std::move(enabling));
        if (!source) co_await launcher_.shutdown();
        co_return *source;
    }

    /// If a job that is being preempted cannot be saved, it gets the signal after all.
    task<> take_checkpoint(job main, cr::afterwards then) {
        const auto taken = co_await as_result(launcher_.checkpoint(main, then));
        if (taken) co_return;
        if (then == cr::afterwards::terminate) helpers_.spawn(signal_all(SIGTERM));
        const std::string report = fmt::format("sideband: {}\n", taken.error().what());
        static_cast<void>(co_await as_result(print(*loop_, STDERR_FILENO, report)));
    }

    task<> connect_streams(const job& main, bool is_restarting) {
        iof::client& streams = launcher_.iof();
        io::host& host = loop_->backend().host();
        chosen_.style.main_job(main.id());
        co_await streams.buffer(any_peer, log_bytes);
        // One file must have one writer, or lines would mix.
        if (chosen_.style.as_json || host.is_same_file(STDOUT_FILENO, STDERR_FILENO)) {
            co_await add_sink(
                streams.pull(any_peer, iof::out_and_err(), STDOUT_FILENO, chosen_.style));
        } else {
            co_await add_sink(
                streams.pull(any_peer, iof::stream::out, STDOUT_FILENO, chosen_.style));
            co_await add_sink(
                streams.pull(any_peer, iof::stream::err, STDERR_FILENO, chosen_.style));
        }
        if (!chosen_.output_dir.empty()) {
            co_await add_sink(streams.record(any_peer, iof::out_and_err(), chosen_.output_dir,
                                             main.id(), is_restarting));
        }
        if (!chosen_.spec.input_rank) co_return;
        const iof::route input = co_await streams.push(STDIN_FILENO, main.all());
        helpers_.spawn(watch(input));
    }

    task<> add_sink(task<iof::route> opening) {
        const iof::route sink = co_await opening;
        sinks_.push_back(sink);
        helpers_.spawn(watch(sink));
    }

    /// A job whose output is lost, or whose input is cut short, is not worth going on with.
    task<> watch(iof::route watched) {
        const result<> ended = co_await as_result(watched.done());
        // Input that comes when no rank is left to read it is no fault.
        if (ended || ended.code() == errc::not_found || stream_failure_) co_return;
        stream_failure_ = ended.error();
        co_await for_each_job([](const job& each) { return each.terminate(); });
    }

    task<int> see_through(job main) {
        const time_point deadline = later_by(loop_->now(), time_allowed());
        // The result says why, if a rank cannot start.
        static_cast<void>(co_await as_result(main.start()));
        const job_result outcome = co_await main.wait();
        const bool in_time = co_await outlast_other_jobs(deadline);
        if (chosen_.max_restarts != 0 && outcome.culprit && told_to_end_ == 0)
            accident_ = co_await launcher_.hosts();
        // Tools that were waiting for the end are answered first, and the loop's next turn sends
        // that.
        static_cast<void>(co_await as_result(launcher_.shutdown()));
        co_await yield();

        int status = outcome.status;
        std::string message = outcome.message;
        if (status == 0 && !in_time) {
            status = job_result::timed_out;
            message =
                "a job that a rank created timed out after " + format_duration(time_allowed());
        }
        if (status == 0 && has_dropped_output_) {
            status = status_when_stalled();
            message = "some output was dropped, because its reader had stalled";
        }
        if (stream_failure_ && !outcome.culprit) {
            // As for any program, a reader that has had enough is not worth a message.
            if (stream_failure_->code() == std::errc::broken_pipe) co_return 128 + SIGPIPE;
            status = 1;
            message = stream_failure_->what();
        }
        if (status != 0) {
            const std::string report =
                fmt::format("sideband: {}\n{}", message, describe(outcome.stuck, main.id()));
            static_cast<void>(co_await as_result(print(*loop_, STDERR_FILENO, report)));
        }
        co_return interrupts_ > 1 ? 128 + SIGINT : status;
    }

    /// Jobs that ranks created may outlive them, but not the timeout. False if any had to be ended.
    task<bool> outlast_other_jobs(time_point deadline) {
        const result<> waited = co_await as_result(with_timeout(
            wait_for_all(), deadline == never ? duration::max() : deadline - loop_->now()));
        if (waited) co_return true;
        const int late = co_await for_each_job([](const job& each) { return each.terminate(); });
        co_await wait_for_all();
        co_return late == 0;
    }

    task<> wait_for_all() {
        for (int waited = 1; waited != 0;) {
            waited = co_await for_each_job([](const job& each) { return each.wait(); });
        }
    }

    /// Acts on each job that has not finished, and gives their count.
    template <class Act>
    task<int> for_each_job(Act act) {
        const std::vector<job_summary> known = co_await launcher_.jobs();
        int count = 0;
        for (const job_summary& each : known) {
            if (each.state == job_state::finished) continue;
            ++count;
            // It may finish meanwhile.
            const result<job> found = co_await as_result(launcher_.find(each.id));
            if (found) static_cast<void>(co_await as_result(act(*found)));
        }
        co_return count;
    }

    task<> signal_all(int number) {
        co_await for_each_job([number](const job& each) { return each.signal(number); });
    }

    task<> relay_signals(job main) {
        for (;;) {
            const int number = co_await signals_.next();
            if (number == chosen_.checkpoint_signal && number != SIGTERM) {
                helpers_.spawn(take_checkpoint(main, cr::afterwards::proceed));
                continue;
            }
            if (number == SIGTSTP) {
                static_cast<void>(
                    co_await as_result(with_timeout(signal_all(SIGSTOP), host_patience)));
                co_await launcher_.suspend();
                helpers_.spawn(signal_all(SIGCONT));
                continue;
            }
            const bool preempts = number == SIGTERM && takes_checkpoints() && told_to_end_ == 0;
            if (number != SIGUSR1 && number != SIGUSR2) {
                told_to_end_ = number;
                told_.notify_all();
            }
            if (preempts) {
                helpers_.spawn(take_checkpoint(main, cr::afterwards::terminate));
                continue;
            }
            // Apart, since one that waits for the ranks to start must not hold up the next.
            helpers_.spawn(signal_all(number == SIGINT && ++interrupts_ > 1 ? SIGKILL : number));
        }
    }

    /// A reader that never reads must not keep alive a job that has been told to end.
    task<std::optional<int>> abandon_if_stalled() {
        if (told_to_end_ == 0) {
            const result<> told = co_await as_result(with_timeout(told_.wait(), time_allowed()));
            // The job has ended by itself, and the first throw of a process is slow.
            if (told.code() == errc::cancelled) co_return std::nullopt;
        }
        co_await await_stall();
        has_dropped_output_ = true;
        for (const iof::route& each : sinks_) each.stop();
        // That lets the job finish and say why, unless a tool or standard error has stalled too.
        co_await sleep_for(std::chrono::seconds(1));
        co_return status_when_stalled();
    }

    /// A second Ctrl-C must not wait for a host's heartbeats to run out. Gives what to say of it.
    task<std::optional<std::string>> abandon_silent_hosts(job main) {
        while (interrupts_ < 2) {
            const result<> told = co_await as_result(told_.wait());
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
            const duration patience = interrupts_ > 1 ? duration::zero() : chosen_.spec.grace;
            const result<> told_again = co_await as_result(
                with_timeout(told_.wait(), std::min<duration>(patience, std::chrono::hours(1)) +
                                               std::chrono::milliseconds(200)));
            const std::vector<job_summary> known = co_await launcher_.jobs();
            std::uint64_t moved = 0;
            for (const iof::route& each : sinks_) moved += each.bytes_moved();
            if (told_again || std::ranges::any_of(known, &job_summary::running)) {
                seen.reset();
            } else if (std::exchange(seen, moved) == moved) {
                co_return;
            }
        }
    }

    [[nodiscard]] int status_when_stalled() const noexcept {
        return told_to_end_ != 0 ? 128 + told_to_end_ : job_result::timed_out;
    }

    [[nodiscard]] duration time_allowed() const noexcept {
        return chosen_.spec.timeout.value_or(duration::max());
    }

    io::loop* loop_;
    run_options& chosen_;
    io::signal_stream signals_;
    launcher launcher_;
    std::vector<iof::route> sinks_;
    std::optional<error> stream_failure_;
    std::optional<std::vector<host_status>> accident_;
    bool has_dropped_output_ = false;
    int interrupts_ = 0;
    int told_to_end_ = 0;  ///< The last signal that usually means so.
    condition told_;
    scope helpers_;
};

void count_for_torch(run_options& chosen, int restarts) {
    for (program& each : chosen.spec.programs) {
        each.set_variable("TORCHELASTIC_RESTART_COUNT", std::to_string(restarts))
            .set_variable("TORCHELASTIC_MAX_RESTARTS", std::to_string(chosen.max_restarts));
    }
}

}  // namespace

task<int> run(io::loop& loop, run_options chosen) {
    io::host& host = loop.backend().host();
    job_spec& spec = chosen.spec;
    if (chosen.is_restart) co_await recall_options(loop, chosen);
    complete_plan(loop.backend(), chosen);
    if (chosen.dry_run) {
        const std::string plan = describe_plan(loop.backend(), std::move(chosen));
        co_await print(loop, STDOUT_FILENO, plan);
        co_return 0;
    }
    // As under nohup, which leaves it open for writing only.
    if ((::fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY) spec.input_rank.reset();
    spec.output_terminal = host.terminal_size_of(STDOUT_FILENO);
    spec.error_terminal = host.terminal_size_of(STDERR_FILENO);
    if (!chosen.checkpoints.directory.empty()) record_options(loop.backend(), chosen);
    // Each try has a launcher of its own, in which the job has the same names.
    for (int restarts = 0;;) {
        if (spec.torch_environment && chosen.max_restarts != 0) count_for_torch(chosen, restarts);
        supervisor job(loop, chosen);
        const int status = co_await job.run();
        const auto& hosts = job.accident();
        if (!hosts || ++restarts > chosen.max_restarts || !plan_retry(chosen, *hosts))
            co_return status;
        if (chosen.places.hosts.size() < hosts->size() && !chosen.places.hosts.empty())
            spec.host_of.clear();
        const std::string news = co_await describe_retry(loop, chosen, restarts);
        co_await print(loop, STDERR_FILENO, news);
    }
}

}  // namespace sideband::command
