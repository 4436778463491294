#include <csignal>

#include <sideband/cr/store.hpp>

#include "stage.hpp"

namespace simulation {
namespace {

using namespace std::chrono_literals;

/// Runs the job once, on hosts of its own choosing, from the newest snapshot if there is one.
class supervisor {
public:
    supervisor(stage& on, simulated::process& self, sb::io::loop& loop)
        : stage_(&on), self_(&self), head_(loop, choose_hosts()), helpers_(loop), readers_(loop) {}

    sb::task<> run() {
        const sb::job_spec spec = choose_spec();
        const sb::job job = co_await head_.create(spec);
        std::optional<sb::cr::snapshot_number> source;
        if (stage_->script.takes_checkpoints) {
            rules_ = choose_policy();
            source = co_await head_.enable_checkpoints(job, rules_);
            check_source(source.value_or(0));
            stage_->run.may_overdraw = source || rules_.every;
            helpers_.spawn(take_checkpoints(job));
        }
        auto recording = head_.iof().record(job.all(), sb::iof::out_and_err(), output_directory,
                                            job.id(), source.has_value());
        const sb::iof::route files = co_await recording;
        readers_.spawn(watch_files(files, job));
        auto subscribing = head_.iof().subscribe(job.all(), sb::iof::stream::out);
        readers_.spawn(read_output(co_await subscribing));
        if (stage_->run.has_faults && dice().one_in(12)) helpers_.spawn(terminate_soon(job));

        static_cast<void>(co_await sb::as_result(job.start()));
        stage_->run.has_started = true;
        const sb::job_result outcome = co_await job.wait();
        co_await readers_.join();
        judge(outcome);
        helpers_.cancel();
        co_await helpers_.join();
        co_await head_.shutdown();
    }

private:
    test::dice& dice() { return stage_->dice; }

    /// Host 0 is the launcher's. A relay's slots are left out, so that its daemon starts first and
    /// the others hang below it.
    sb::launcher_options choose_hosts() {
        sb::launcher_options options{.agent = {std::string(simulated::remote_shell)},
                                     .fan_out = dice().among({1, 1, 2}),
                                     .heartbeat_timeout = 2s};
        run_record& run = stage_->run;
        run.hosts = dice().among({1, 2, 2, 3, 3, 4});
        if (run.hosts > 1 && dice().one_in(3)) run.relay = run.hosts++;
        for (int host = 0; host < run.hosts; ++host)
            options.hosts.push_back({.name = std::to_string(host), .slots = host != run.relay});
        return options;
    }

    sb::job_spec choose_spec() {
        const run_record& run = stage_->run;
        sb::program ranks("rank");
        ranks.set_count(stage_->script.size());
        // Long enough for some collectives to meet on the board.
        if (run.hosts == 1) ranks.set_variable("SIDEBAND_SPIN", "50us");
        if (dice().one_in(4)) ranks.set_variable("SIDEBAND_MAX_CONNECTIONS", "1");
        sb::job_spec spec(ranks);
        spec.keep_going = stage_->script.keeps_going;
        // A wildcard, a watch or a gate may wait for ever for what a broken link has lost.
        if (!spec.keep_going) spec.timeout = 30s;
        spec.merge_stderr = dice().one_in(2);
        spec.serves_mpi = false;
        const std::size_t choices = run.relay.value_or(run.hosts);
        for (int rank = 0; rank < ranks.count; ++rank)
            spec.host_of.push_back(static_cast<int>(dice().below(choices)));
        return spec;
    }

    sb::cr::policy choose_policy() {
        sb::cr::policy rules{.keep = dice().among({1, 2, 2, 3}),
                             .timeout = 3s,
                             .in_background = dice().one_in(3),
                             .directory = snapshot_directory,
                             .resume = sb::cr::resumption::if_any};
        if (dice().one_in(8)) rules.every = 10ms + some_time();
        // A job that has yet to pass over the damaged one would count it among those to keep.
        if (stage_->damaged != 0) rules.keep = std::max(rules.keep, 2);
        return rules;
    }

    /// On the scale of a whole run.
    sb::duration some_time() {
        const simulated::world& around = stage_->world;
        const sb::duration step = around.options.max_delay / 4 + around.weather.max_lag;
        const auto steps = static_cast<std::int64_t>(stage_->script.total_steps());
        return stage_->world.random.up_to((10ms + (steps * step)) / dice().among({1, 2, 8}));
    }

    void check_source(sb::cr::snapshot_number source) {
        const sb::cr::snapshot_number newest = stage_->stored.empty() ? 0 : stage_->stored.back();
        stage_->require(source == newest, "restart", "it is from snapshot {}, and {} is the newest",
                        source, newest);
        if (source != 0) stage_->note(event::restart);
        if (source != 0 && source == stage_->damaged) stage_->note(event::fallback);
    }

    sb::task<> take_checkpoints(sb::job job) {
        using sb::cr::afterwards;
        for (std::size_t left = stage_->run.has_faults ? 1 + dice().below(4) : dice().below(2);
             left != 0; --left) {
            co_await sb::sleep_for(some_time());
            auto then = dice().one_in(8) ? afterwards::stop : afterwards::proceed;
            if (stage_->run.has_faults && dice().one_in(8)) then = afterwards::terminate;
            // Nobody would know to let ranks go on that were stopped unheard.
            const bool is_impatient = then != afterwards::stop && dice().one_in(8);
            const sb::duration limit = is_impatient ? some_time() : sb::duration::max();
            may_be_preempted_ = may_be_preempted_ || then == afterwards::terminate;
            const sb::cr::timing_options timed{.has_barriers = dice().one_in(4)};
            stage_->run.may_overdraw = true;
            const auto taken =
                co_await sb::as_result(sb::with_timeout(head_.checkpoint(job, then, timed), limit));
            if (taken.code() == sb::errc::cancelled) co_return;
            if (is_impatient && taken.code() == sb::errc::timed_out) {
                stage_->note(event::cancelled_checkpoint);
                continue;
            }
            judge(taken, then);
            if (then != afterwards::stop) continue;
            co_await sb::sleep_for(some_time());
            static_cast<void>(co_await sb::as_result(job.signal(SIGCONT)));
        }
    }

    void judge(const sb::result<sb::cr::report>& taken, sb::cr::afterwards then) {
        if (!taken) {
            stage_->narrate(taken.error().what());
            // Another is in progress, or the job is starting or ending.
            if (taken.code() == sb::errc::conflict || taken.code() == sb::errc::not_supported)
                return;
            stage_->require(stage_->run.excused != harm::none || may_be_preempted_, "progress",
                            "with no fault, {}", taken.error().what());
            return stage_->note(event::failed_checkpoint);
        }
        stage_->narrate(fmt::format("snapshot {} is reported", taken->snapshot));
        // One that ends a restart early only names the snapshot that it came from.
        if (taken->total != sb::duration::zero())
            stage_->promised = std::max(stage_->promised, taken->snapshot);
        stage_->note(event::checkpoint);
        if (then == sb::cr::afterwards::stop) stage_->note(event::stop);
        if (then == sb::cr::afterwards::proceed && rules_.in_background)
            stage_->note(event::background_checkpoint);
    }

    sb::task<> terminate_soon(sb::job job) {
        co_await sb::sleep_for(some_time());
        stage_->narrate("the job is terminated");
        stage_->run.excuse(harm::failed_job);
        stage_->note(event::cancelled_job);
        static_cast<void>(co_await sb::as_result(job.terminate()));
    }

    /// As the command does, it ends a job whose output is being lost.
    sb::task<> watch_files(sb::iof::route files, sb::job job) {
        const sb::result<> ended = co_await sb::as_result(files.done());
        if (ended) co_return;
        are_files_whole_ = false;
        stage_->narrate(ended.error().what());
        stage_->require(
            ended.code().category() == std::generic_category() && stage_->run.excused != harm::none,
            "recorded output", "{}", ended.error().what());
        stage_->run.excuse(harm::failed_job);
        static_cast<void>(co_await sb::as_result(job.terminate()));
    }

    sb::task<> read_output(sb::iof::subscription from) {
        if (stage_->script.is_verbose) co_await sb::sleep_for(300ms);
        for (;;) {
            const sb::duration limit = dice().one_in(4) ? some_time() : sb::duration::max();
            const auto next = co_await sb::as_result(sb::with_timeout(from.next(), limit));
            if (next.code() == sb::errc::timed_out) continue;
            if (!*next) co_return;
            const sb::iof::chunk& got = **next;
            const int rank = got.source().rank;
            std::size_t& offset = stage_->run.forwarded.at(rank);
            const std::string_view printed = stage_->run.printed.at(rank);
            stage_->require(printed.substr(offset).starts_with(got.text()), "forwarded output",
                            "rank {} did not print these {} bytes at {}", rank, got.text().size(),
                            offset);
            offset = std::min(printed.size(), offset + got.text().size());
        }
    }

    void judge(const sb::job_result& outcome) {
        if (self_->is_killed()) return;
        run_record& run = stage_->run;
        stage_->narrate(fmt::format("the job ends with {}: {}", outcome.status, outcome.message));
        if (may_be_preempted_ && outcome.status == sb::cr::preempted_status)
            return stage_->note(event::preemption);
        stage_->require(outcome.succeeded() || run.excused == harm::failed_job, "progress",
                        "with no fault to excuse it, {}", outcome.message);
        stage_->require(outcome.status != sb::job_result::timed_out || run.has_broken_link,
                        "no wait without an end", "{}", sb::describe(outcome.stuck, 1));
        if (!outcome.succeeded()) return;
        for (int rank = 0; rank < stage_->script.size(); ++rank) {
            stage_->require(run.forwarded[rank] == run.printed[rank].size(), "forwarded output",
                            "rank {} printed {} bytes, and {} came", rank, run.printed[rank].size(),
                            run.forwarded[rank]);
            if (are_files_whole_) check_file(rank);
        }
        run.has_succeeded = are_files_whole_;
    }

    void check_file(int rank) {
        const auto file =
            stage_->world.disk.find(fmt::format("{}/rank-{}.stdout", output_directory, rank));
        const std::string whole = stage_->script.output_of(rank);
        stage_->require(file && file->contents == whole, "recorded output",
                        "the {} bytes of rank {} are not the {} of an undisturbed run",
                        file ? file->contents.size() : 0, rank, whole.size());
    }

    stage* stage_;
    simulated::process* self_;
    sb::launcher head_;
    sb::cr::policy rules_;
    bool may_be_preempted_ = false;
    bool are_files_whole_ = true;
    sb::scope helpers_;
    sb::scope readers_;
};

sb::task<> audit(stage& on, sb::io::loop& loop) {
    const sb::cr::catalogue snapshots(loop, snapshot_directory);
    on.stored = co_await snapshots.list();
    for (const sb::cr::snapshot_number number : on.stored) {
        if (number == on.damaged) continue;
        const sb::cr::manifest contents = co_await snapshots.read(number);
        co_await snapshots.verify(contents);
        on.note(event::audited_snapshot);
    }
    const sb::cr::snapshot_number newest = on.stored.empty() ? 0 : on.stored.back();
    on.require(newest >= on.promised, "durable snapshots", "{} was reported, and {} is the newest",
               on.promised, newest);
    // The lock is the only other thing that belongs there.
    const auto directory = on.world.disk.find(snapshot_directory);
    if (directory && directory->entries.size() > on.stored.size() + 1)
        on.note(event::abandoned_draft);
}

}  // namespace

int be_launcher(stage& on, simulated::process& self) {
    sb::io::loop loop(self.make_backend());
    try {
        supervisor job(on, self, loop);
        loop.run(job.run());
    } catch (const sb::error& failure) {
        on.require(on.run.excused == harm::failed_job, "progress", "with no fault to excuse it, {}",
                   failure.what());
        throw;
    }
    return 0;
}

int be_auditor(stage& on, simulated::process& self) {
    sb::io::loop loop(self.make_backend());
    try {
        loop.run(audit(on, loop));
    } catch (const sb::error& failure) {
        on.require(false, "snapshots are all or nothing", "{}", failure.what());
    }
    return 0;
}

}  // namespace simulation
