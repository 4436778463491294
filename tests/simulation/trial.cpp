#include "trial.hpp"

#include <csignal>
#include <functional>

#include "stage.hpp"

namespace simulation {
namespace {

using namespace std::chrono_literals;

/// Several times the longest chain of the product's timeouts, as they are set here.
constexpr sb::duration longest_run = 120s;
constexpr std::uint64_t most_turns = 2'000'000;

/// Stands outside the world, and strikes it between turns.
class director {
public:
    director(stage& on, std::string log_levels)
        : stage_(&on), world_(&on.world), log_levels_(std::move(log_levels)) {}

    void direct() {
        for (std::size_t troubled = dice().among({0, 1, 1, 2, 2, 3}); !stage_->failure;
             --troubled) {
            run_once(troubled != 0);
            if (stage_->script.takes_checkpoints) audit();
            // A job that has succeeded can be run again from its last snapshot all the same.
            if (stage_->run.has_succeeded && (troubled == 0 || stage_->stored.empty())) break;
            stage_->require(troubled != 0, "progress", "a run with no faults did not succeed");
            if (dice().one_in(2)) spoil_newest();
        }
        stage_->note(event::disk_error, world_->disk_errors);
    }

private:
    test::dice& dice() { return stage_->dice; }

    int start(int (*program)(stage&, simulated::process&)) {
        deadline_ = world_->time.now() + longest_run;
        // Encryption takes most of a seed's time.
        const sb::io::child_spec spec{
            .command = {"sideband"},
            .environment = {"SIDEBAND_SPIN=0", "SIDEBAND_LOG=" + log_levels_,
                            fmt::format("SIDEBAND_PLAINTEXT={}", !dice().one_in(8)),
                            fmt::format("SIDEBAND_RECEIVE_BUDGET={}", receive_budget)}};
        return world_->start(0, std::bind_front(program, std::ref(*stage_)), spec).id();
    }

    /// False if every process ended first, or a check failed.
    template <class Condition>
    bool advance_until(Condition is_met) {
        while (!stage_->failure && !world_->processes().empty()) {
            if (is_met()) return true;
            const bool has_moved = world_->step();
            if (!has_moved || ++turns_ > most_turns || world_->time.now() > deadline_)
                stage_->require(false, "no wait without an end", "{} would not end", survivors());
        }
        return false;
    }

    bool advance_by(std::size_t turns) {
        return advance_until([until = turns_ + turns, this] { return turns_ >= until; });
    }

    void advance_to_the_end() {
        advance_until([] { return false; });
        stage_->require(world_->network.open_sockets() + world_->network.open_listeners() == 0 &&
                            world_->runtime_files.empty(),
                        "nothing is left",
                        "there are {} sockets, {} listeners and {} run-time files",
                        world_->network.open_sockets(), world_->network.open_listeners(),
                        world_->runtime_files.size());
    }

    [[nodiscard]] std::string survivors() const {
        std::string names;
        for (const auto& [id, each] : world_->processes()) {
            names += fmt::format("{}{} (process {} on {})", names.empty() ? "" : ", ",
                                 each->spec().command.at(0), id, each->host());
        }
        return names;
    }

    void run_once(bool has_faults) {
        const auto ranks = static_cast<std::size_t>(stage_->script.size());
        stage_->run = {.has_faults = has_faults,
                       .printed = std::vector<std::string>(ranks),
                       .forwarded = std::vector<std::size_t>(ranks)};
        stage_->narrate(has_faults ? "a run begins, with faults" : "a run begins");
        stage_->note(event::run);
        has_lost_power_ = false;
        launcher_ = start(be_launcher);
        for (std::size_t left = has_faults ? 1 + dice().below(4) : 0; left != 0; --left) {
            if (await_some_moment()) strike();
        }
        advance_to_the_end();
        world_->network.forget_partitions();
        // Or soon after the job has ended.
        if (!has_lost_power_ && !(has_faults && dice().one_in(4))) return;
        stage_->narrate("the disk loses power");
        stage_->note(event::power_cut);
        world_->disk.cut_power(world_->random);
    }

    /// Counted in work and not in time, so that faults come where there is most to go wrong.
    bool await_some_moment() {
        const run_record& run = stage_->run;
        const std::size_t steps = run.steps_taken + dice().below(stage_->script.total_steps());
        const std::uint64_t calls = world_->disk_calls + dice().below(100);
        switch (dice().below(8)) {
        case 0: return advance_by(1 + dice().magnitude(9));
        case 1:
        case 2:
        case 3:
            if (stage_->script.takes_checkpoints)
                return advance_until([&] { return world_->disk_calls > calls; });
            [[fallthrough]];
        default:
            return advance_until([&] { return run.steps_taken > steps; }) &&
                   advance_by(dice().magnitude(6));
        }
    }

    void strike() {
        static constexpr std::array faults{
            &director::stall,      &director::reset,      &director::part_for_a_while,
            &director::part,       &director::crash,      &director::crash,
            &director::cut_power,  &director::upset_disk, &director::lose_relay,
            &director::lose_relay,
        };
        (this->*faults.at(dice().below(faults.size())))();
    }

    void announce(event which, harm done, std::string_view what) {
        stage_->note(which);
        stage_->run.excuse(done);
        stage_->narrate(what);
    }

    simulated::process& some_process() {
        const auto& all = world_->processes();
        return *std::next(all.begin(), static_cast<int>(dice().below(all.size())))->second;
    }

    /// Most are too short to be noticed, and the rest last about as long as the timeouts.
    std::pair<sb::duration, harm> some_outage() {
        if (dice().one_in(6)) return {world_->random.up_to(4s), harm::failed_job};
        return {dice().microseconds(16), harm::none};
    }

    void stall() {
        simulated::process& victim = some_process();
        const auto [span, done] = some_outage();
        announce(event::stall, done,
                 fmt::format("process {} stalls for {}", victim.id(), sb::format_duration(span)));
        victim.stall_until(world_->time.now() + span);
    }

    void reset() {
        if (!world_->network.reset_some_connection()) return;
        announce(event::reset, harm::failed_job, "a connection is reset");
        stage_->run.has_broken_link = true;
    }

    void partition(event which, sb::duration span, harm done) {
        if (stage_->run.hosts < 2) return;
        const auto hosts = static_cast<std::size_t>(stage_->run.hosts);
        simulated::cut made{.one = static_cast<int>(dice().below(hosts)),
                            .heals = sb::later_by(world_->time.now(), span)};
        if (dice().one_in(2)) made.other = static_cast<int>(dice().below(hosts));
        if (made.other == made.one) made.other = simulated::cut::all_others;
        announce(which, done,
                 fmt::format("host {} is cut off from {} for {}", made.one,
                             made.other < 0 ? "all" : std::to_string(made.other),
                             made.heals == sb::never ? "good" : sb::format_duration(span)));
        world_->network.partition(made);
        if (made.heals == sb::never) stage_->run.has_broken_link = true;
    }

    void part_for_a_while() {
        const auto [span, done] = some_outage();
        partition(event::healing_partition, span, done);
    }

    void part() { partition(event::lasting_partition, sb::duration::max(), harm::failed_job); }

    void crash() {
        simulated::process& victim = some_process();
        event which = victim.id() == launcher_ ? event::killed_launcher : event::killed_daemon;
        if (victim.spec().command.at(0) == "rank") which = event::killed_rank;
        announce(which, harm::failed_job, fmt::format("process {} is killed", victim.id()));
        victim.signal(SIGKILL);
    }

    /// Those below it are adopted, and the job must not notice.
    void lose_relay() {
        const std::optional<int> relay = stage_->run.relay;
        if (!relay || !stage_->run.has_started) return;
        if (dice().one_in(4)) {
            announce(event::lost_relay, harm::failed_checkpoints, "the relay is cut off");
            return world_->network.partition({.one = *relay});
        }
        announce(event::lost_relay, harm::none, "the relay is killed");
        for (const auto& [id, each] : world_->processes()) {
            if (each->host() == relay) each->signal(SIGKILL);
        }
    }

    void cut_power() {
        stage_->narrate("every host loses power");
        stage_->run.excuse(harm::failed_job);
        world_->kill_all();
        has_lost_power_ = true;
    }

    void upset_disk() {
        const bool is_restoring = stage_->run.ranks_resumed < stage_->script.size();
        stage_->narrate("the disk begins to fail");
        stage_->run.excuse(is_restoring ? harm::failed_job : harm::failed_checkpoints);
        world_->weather.disk_error_chance = dice().among({0.05, 0.3, 1.0});
        const std::uint64_t errors = world_->disk_errors + dice().below(3);
        advance_until([&] { return world_->disk_errors > errors; });
        world_->weather.disk_error_chance = 0;
    }

    void audit() {
        if (stage_->failure) return;
        start(be_auditor);
        advance_to_the_end();
    }

    /// Once, and only where an older one is sure to last.
    void spoil_newest() {
        if (stage_->stored.size() < 2 || stage_->damaged != 0) return;
        const auto directory = world_->disk.at(snapshot_directory);
        directory->sync();
        stage_->damaged = stage_->stored.back();
        const auto file = world_->disk.at(
            fmt::format("{}/snapshot-{:06}/job", snapshot_directory, stage_->damaged));
        const auto part = world_->disk.find(fmt::format(
            "{}/snapshot-{:06}/rank-{}", snapshot_directory, stage_->damaged, dice().below(4)));
        simulated::disk::node& victim = part ? *part : *file;
        victim.contents.at(dice().below(victim.contents.size())) ^= 1;
        victim.sync();
        stage_->narrate(fmt::format("snapshot {} is spoilt", stage_->damaged));
    }

    stage* stage_;
    simulated::world* world_;
    std::string log_levels_;
    int launcher_ = 0;
    std::uint64_t turns_ = 0;
    sb::time_point deadline_;
    bool has_lost_power_ = false;
};

}  // namespace

verdict run_trial(std::uint64_t seed, tally& counts, const std::string& log_levels) {
    stage on(seed, counts);
    director(on, log_levels).direct();
    verdict found{on.failure, on.world.digest(), on.world.log};
    on.world.kill_all();
    return found;
}

}  // namespace simulation
