#include <cstdlib>
#include <memory>

#include "option_values.hpp"

namespace sideband::command {
namespace {

std::pair<std::string, std::string> parse_variable(text given) {
    if (const std::size_t equals = given.find('='); equals != std::string::npos) {
        return {given.substr(0, equals), given.substr(equals + 1)};
    }
    if (const char* value = std::getenv(given.c_str())) return {given, value};
    refuse("it is not set here; give NAME=VALUE");
}

/// Splits at blanks that are outside quotes. Nothing else is special.
std::vector<std::string> parse_words(text given) {
    std::vector<std::string> words;
    char quote = 0;
    bool is_in_word = false;
    for (const char letter : given) {
        const bool is_gap = quote == 0 && (letter == ' ' || letter == '\t');
        if (!std::exchange(is_in_word, !is_gap) && !is_gap) words.emplace_back();
        if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
            quote = quote == 0 ? letter : '\0';
        } else if (!is_gap) {
            words.back() += letter;
        }
    }
    if (quote != 0) refuse("a quote is not closed");
    if (words.empty() || words[0].empty()) refuse("it names no program");
    return words;
}

void add_host_options(CLI::App& run, run_options& chosen) {
    launcher_options& places = chosen.places;
    auto* list =
        add_value(run, "-H,--hosts", "LIST", "Hosts and their slots: a:4,me@b:4,n[01-16]:2",
                  [&, so_far = std::make_shared<std::string>()](text given) {
                      *so_far += (so_far->empty() ? "" : ",") + given;
                      places.hosts = parse_host_list(*so_far);
                  });
    add_value(run, "--hostfile", "FILE", "The same from a file, as for Open MPI or Hydra",
              [&](text given) { chosen.hostfile = given; })
        ->excludes(list);
    add_choice(run, "--map-by", {{"slot", mapping::slot}, {"node", mapping::node}},
               "Fill each host, or deal ranks to hosts in turn (slot)", chosen.spec.map_by);
    add_value(run, "--per-host", "N", "The ranks for each host, whatever its slots",
              [&](text given) { chosen.spec.per_host = parse_count(given); });
    add_value(run, "--ppn", "N", "The same, but more ranks than that go round the hosts again",
              [&](text given) {
                  chosen.spec.per_host = parse_count(given);
                  chosen.spec.map_by = mapping::rounds;
              });
    add_value(run, "--agent", "COMMAND", "Starts daemons, as COMMAND HOST WORDS (ssh, or srun)",
              [&](text given) { places.agent = parse_words(given); });
    places.daemon_program.clear();
    add_value(run, "--remote-program", "PATH", "This command on other hosts (the same path)",
              [&](text given) { places.daemon_program = given; });
    add_value(run, "--fan-out", "N", "How many daemons each starts and talks to (32)",
              [&](text given) { places.fan_out = parse_count(given); });
    add_value(run, "--heartbeat-timeout", "TIME", "Give up a silent host within this time (30s)",
              [&](text given) { places.heartbeat_timeout = text_form<duration>::parse(given); });
    add_value(run, "--start-timeout", "TIME",
              "The time for a daemon to start (the heartbeat timeout, but at least 5s)",
              [&](text given) { places.start_timeout = text_form<duration>::parse(given); });
    run.add_flag("--plaintext", chosen.plaintext, "Do not encrypt the links between hosts");
}

/// Those that `run` and `restart` share.
void add_job_options(CLI::App& run, run_options& chosen) {
    job_spec& spec = chosen.spec;
    spec.input_rank = 0;
    add_host_options(run, chosen);
    add_value(run, "-x", "NAME[=VALUE]", "Set a variable in each rank; they inherit the rest",
              [&](text given) { chosen.defaults.variables.push_back(parse_variable(given)); });
    add_value(run, "--wdir", "DIR", "The ranks' working directory",
              [&](text given) { chosen.defaults.directory = given; });
    add_choice(run, "--bind-to",
               {{"core", binding::core}, {"numa", binding::numa}, {"none", binding::none}},
               "Bind ranks to these in turn (none)", spec.bind_to);
    run.add_flag("--torch-env", spec.torch_environment, "Set the variables that torchrun would");
    run.add_flag_callback(
        "--no-mpi", [&spec] { spec.serves_mpi = false; },
        "Leave each rank's MPI programs alone in a world of their own");
    run.add_flag("--keep-going", spec.keep_going, "Let the other ranks carry on when one fails");
    add_value(run, "--grace", "TIME", "The time between SIGTERM and SIGKILL (2s)",
              [&](text given) { spec.grace = text_form<duration>::parse(given); });
    add_value(run, "--timeout", "TIME", "End the job after this long, with status 124",
              [&](text given) { spec.timeout = text_form<duration>::parse(given); });
    add_value(run, "--stdin", "RANK|all|none", "Who gets standard input (0)", [&](text given) {
        spec.input_rank.reset();
        if (given != "none") spec.input_rank = given == "all" ? any_rank : parse_rank(given);
    });
    add_style_options(run, chosen.style);
    run.add_flag("--merge-stderr", spec.merge_stderr,
                 "Send each rank's standard error to its output");
    add_value(run, "--output-dir", "DIR", "Also write a file for each rank and stream",
              [&](text given) { chosen.output_dir = given; });
    run.add_flag("--dry-run", chosen.dry_run, "Print what would run, and stop");
}

/// One of several programs that `:` parts.
void add_part(run_options& chosen, const command_part& part) {
    CLI::App app;
    run_options own;
    own.defaults = chosen.defaults;
    parse_words_for(add_run(app, own), part.own_options);
    chosen.spec.programs.emplace_back(own.defaults).command = part.command;
    chosen.program_hosts.push_back(own.places.hosts);
    chosen.has_count = true;
}

}  // namespace

CLI::App& add_run(CLI::App& app, run_options& chosen) {
    CLI::App& run =
        *app.add_subcommand("run", "Start a job: sideband run [OPTIONS] [--] PROGRAM [ARGUMENTS]");
    auto* count =
        add_value(run, "-n", "N", "The number of ranks (one for each slot, or with no hosts 1)",
                  [&](text given) {
                      chosen.defaults.count = text_form<int>::parse(given);
                      chosen.has_count = true;
                  });
    add_value(run, "--job", "FILE", "Take the programs from a JSON file", [&](text given) {
        chosen.job_file = given;
    })->excludes(count);
    add_job_options(run, chosen);
    add_checkpoint_options(run, chosen);
    return run;
}

void add_restart(CLI::App& app, run_options& chosen) {
    CLI::App& restart = *app.add_subcommand("restart", "Run a job again from its snapshots");
    add_restart_options(restart, chosen);
    add_job_options(restart, chosen);
}

void parse_run(CLI::App& app, run_options& chosen, const std::vector<command_part>& parts) {
    std::vector<std::string> words{"run"};
    for (const command_part& each : parts)
        words.insert(words.end(), each.options.begin(), each.options.end());
    parse_words_for(app, std::move(words));
    if (parts[0].command.empty() == chosen.job_file.empty())
        throw CLI::ValidationError("give either a program or --job FILE");
    if (parts.size() > 1) {
        for (const command_part& each : parts) add_part(chosen, each);
    } else if (chosen.job_file.empty()) {
        chosen.spec.programs.emplace_back(chosen.defaults).command = parts[0].command;
    }
}

}  // namespace sideband::command
