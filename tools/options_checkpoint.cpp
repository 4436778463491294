#include <csignal>

#include <sideband/core/text.hpp>
#include <sideband/io/signals.hpp>

#include "option_values.hpp"

namespace sideband::command {
namespace {

duration parse_interval(text given) {
    const duration span = text_form<duration>::parse(given);
    if (span <= duration::zero()) refuse("it must be more than 0");
    return span;
}

/// Those that a snapshot records.
std::vector<CLI::Option*> add_policy_options(CLI::App& to, run_options& chosen) {
    cr::policy& rules = chosen.checkpoints;
    return {
        add_value(to, "--checkpoint-every", "TIME", "Take a checkpoint this long after the last",
                  [&](text given) { rules.every = parse_interval(given); }),
        add_value(to, "--keep", "N", "How many snapshots stay (2)",
                  [&](text given) { rules.keep = parse_count(given); }),
        add_value(to, "--checkpoint-signal", "SIGNAL", "Take one when the launcher gets this",
                  [&](text given) {
                      const int number = chosen.checkpoint_signal = io::parse_signal(given);
                      if (number == SIGKILL || number == SIGSTOP) refuse("it cannot be caught");
                      if (number == SIGCHLD) refuse("the launcher's own children cause it");
                  }),
        add_value(to, "--checkpoint-timeout", "TIME", "How long ranks have to reach a point (30s)",
                  [&](text given) { rules.timeout = parse_interval(given); }),
        to.add_flag("--checkpoint-background", rules.in_background,
                    "Let the job go on while a copy of its state is written"),
        add_value(to, "--max-restarts", "N", "Restart a job that fails, this often at most (0)",
                  [&](text given) {
                      chosen.max_restarts = text_form<int>::parse(given);
                      if (chosen.max_restarts < 0) refuse("the least is 0");
                  }),
    };
}

}  // namespace

void add_checkpoint_options(CLI::App& run, run_options& chosen) {
    cr::policy& rules = chosen.checkpoints;
    auto* directory = add_value(run, "--checkpoint-dir", "DIR",
                                "Keep snapshots here; SIGTERM then takes one, and gives status 75",
                                [&](text given) { rules.directory = given; });
    for (CLI::Option* each : add_policy_options(run, chosen)) each->needs(directory);
    run.add_flag_callback(
           "--resume", [&] { rules.resume = cr::resumption::if_any; },
           "Restart from the newest snapshot, if there is one")
        ->needs(directory);
    std::vector<std::pair<std::string, std::string>> kinds;
    for (const std::string& each : cr::checkpointer_names()) kinds.emplace_back(each, each);
    add_choice(run, "--checkpointer", kinds,
               "Save what the program protects, or whole processes (state)", rules.checkpointer)
        ->needs(directory);
}

void add_restart_options(CLI::App& restart, run_options& chosen) {
    cr::policy& rules = chosen.checkpoints;
    chosen.is_restart = true;
    rules.resume = cr::resumption::required;
    add_value(restart, "DIR", "PATH", "The job's checkpoint directory",
              [&](text given) { rules.directory = given; })
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw)
        ->required();
    add_value(restart, "--snapshot", "N", "This one, and not the newest that is whole",
              [&](text given) {
                  rules.snapshot = detail::parse_number<cr::snapshot_number>(given);
                  if (!rules.snapshot) refuse("expected a number that `sideband snapshots` lists");
              });
    restart.add_flag("--wait-for-debugger", rules.waits_for_debugger,
                     "Hold the restored ranks until SIGCONT, and print their process ids");
    add_policy_options(restart, chosen);
    restart.callback([&] {
        for (const CLI::Option* each : restart.parse_order()) chosen.given.insert(each->get_name());
    });
}

void add_checkpoint_command(CLI::App& app, checkpoint_options& chosen) {
    CLI::App& command = *app.add_subcommand("checkpoint", "Take a snapshot of a running job");
    add_job_argument(command, chosen.job);
    auto* term = command.add_flag_callback(
        "--term", [&] { chosen.then = cr::afterwards::terminate; }, "Then end it, with status 75");
    command
        .add_flag_callback(
            "--stop", [&] { chosen.then = cr::afterwards::stop; },
            "Then stop its ranks, until `sideband signal CONT`")
        ->excludes(term);
    auto* timing = command.add_flag("--timing", chosen.shows_timing, "Show the time of each phase");
    add_value(command, "--rank", "RANK", "And how soon this rank was done with each",
              [&](text given) { chosen.timed.rank = parse_rank(given); })
        ->needs(timing);
    command.add_flag("--barriers", chosen.timed.has_barriers, "And let no phase overlap the next")
        ->needs(timing);
}

}  // namespace sideband::command
