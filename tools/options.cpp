#include "options.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <memory>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <sideband/core/error.hpp>
#include <sideband/core/setting.hpp>
#include <sideband/core/text.hpp>
#include <sideband/io/signals.hpp>

#include "mpiexec.hpp"
#include "option_values.hpp"
#include "outline.hpp"

namespace sideband::command {
namespace {

/// Reads "all", "none" or a list such as "0,4-7".
std::function<bool(name)> parse_ranks(text given) {
    if (given == "all") return {};
    std::vector<std::pair<int, int>> ranges;
    for (text item : text_form<std::vector<std::string>>::parse(given == "none" ? "" : given)) {
        const std::size_t dash = item.find('-');
        ranges.emplace_back(parse_rank(item.substr(0, dash)), parse_rank(item.substr(dash + 1)));
        if (ranges.back().first > ranges.back().second) refuse("a range must rise");
    }
    return [ranges](name who) {
        return std::ranges::any_of(
            ranges, [&](auto each) { return each.first <= who.rank && who.rank <= each.second; });
    };
}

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

void add_style_options(CLI::App& to, iof::format& style) {
    to.add_flag("--label", style.labelled, "Start each line with [RANK]");
    to.add_flag("--timestamp", style.timestamped, "Start each line with the time, in UTC");
    add_value(to, "--show", "RANKS", "Show only these ranks' output: 0,4-7 or none",
              [&](text given) { style.show(parse_ranks(given)); });
    add_value(to, "--output", "text|json", "With json, an object for each line, on standard output",
              [&](text given) {
                  if (given != "text" && given != "json") refuse("expected text or json");
                  style.json(given == "json");
              });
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
    add_value(run, "--map-by", "slot|node", "Fill each host, or deal ranks to hosts in turn (slot)",
              [&](text given) {
                  if (given != "slot" && given != "node") refuse("expected slot or node");
                  chosen.spec.map_by = given == "slot" ? mapping::slot : mapping::node;
              });
    add_value(run, "--per-host", "N", "The ranks for each host, whatever its slots",
              [&](text given) { chosen.spec.per_host = parse_count(given); });
    add_value(run, "--ppn", "N", "The same, but more ranks than that go round the hosts again",
              [&](text given) {
                  chosen.spec.per_host = parse_count(given);
                  chosen.goes_round = true;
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
    add_value(run, "--bind-to", "core|numa|none", "Bind ranks to these in turn (none)",
              [&](text given) {
                  if (given != "core" && given != "numa" && given != "none")
                      refuse("expected core, numa or none");
                  spec.bind_to = given == "core"   ? binding::core
                                 : given == "numa" ? binding::numa
                                                   : binding::none;
              });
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

void add_snapshots(CLI::App& app, snapshots_options& chosen) {
    CLI::App& list = *app.add_subcommand("snapshots", "List and verify a directory's snapshots");
    list.add_option("DIR", chosen.directory, "A checkpoint directory")->required();
    list.add_flag("--quick", chosen.is_quick, "Check only the manifests and the files' sizes");
    list.add_flag("--json", chosen.as_json, "Print JSON");
}

void add_doctor(CLI::App& app, doctor_options& chosen) {
    app.add_subcommand("doctor", "Say what this host has and lacks, and what to do about it")
        ->add_flag("--json", chosen.as_json, "Print JSON");
}

void add_tools(CLI::App& app, tool_options& chosen) {
    using verb = tool_options::verb;
    const auto add = [&](verb what, text word, text help) -> CLI::App& {
        return *app.add_subcommand(word, help)->callback([&chosen, what] { chosen.what = what; });
    };
    const auto with_json = [&](CLI::App& to) -> CLI::App& {
        to.add_flag("--json", chosen.as_json, "Print JSON");
        return to;
    };
    const auto with_job = [&](CLI::App& to) -> CLI::App& {
        add_value(to, "JOB", "ID", "As `sideband ps` lists it; not needed if there is one",
                  [&](text given) { chosen.job = given; })
            ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
        add_value(to, "--rank", "RANK", "Only this rank",
                  [&](text given) { chosen.rank = parse_rank(given); });
        return to;
    };
    with_json(add(verb::ps, "ps", "List your running jobs"));
    with_json(with_job(
        add(verb::status, "status", "Say what each rank is doing, and whom it waits for")));
    CLI::App& logs = with_job(add(verb::logs, "logs", "Print a job's recent output"));
    logs.add_flag("-f,--follow", chosen.follows, "Go on until the job ends");
    add_style_options(logs, chosen.style);
    CLI::App& signal = add(verb::signal, "signal", "Send a signal to a job or a rank");
    add_value(signal, "SIGNAL", "NAME", "Such as USR1 or 10", [&](text given) {
        chosen.signal = io::parse_signal(given);
    })->required();
    with_job(signal);
    with_job(add(verb::kill, "kill", "End a job or a rank: SIGTERM, then SIGKILL after its grace"));
    with_json(add(verb::settings, "settings", "List the settings and their values"));
    app.add_subcommand("daemon", "What a launcher starts on other hosts; not for use by hand");
}

registry::value parse_typed(text type, text given) {
    if (type == "string") return given;
    if (const auto number = detail::parse_number<std::int64_t>(given); number && type == "integer")
        return *number;
    if (const auto number = detail::parse_number<double>(given); number && type == "real")
        return *number;
    if (type == "bool" && (given == "true" || given == "false")) return given == "true";
    throw CLI::ValidationError(fmt::format("'{}' is not of type {}", given, type));
}

void add_registry(CLI::App& app, registry_options& chosen) {
    using verb = registry_options::verb;
    CLI::App& family = *app.add_subcommand("registry", "Read, write or watch a job's registry")
                            ->require_subcommand(1);
    const auto add = [&](verb what, text word, text help) -> CLI::App& {
        CLI::App& made =
            *family.add_subcommand(word, help)->preparse_callback([&chosen, what](std::size_t) {
                chosen.what = what;
            });
        made.add_option("--job", chosen.job, "As `sideband ps` lists it; not needed inside a rank")
            ->type_name("JOB");
        add_value(made, "--segment", "NAME", "In place of the job's own",
                  [&](text given) { chosen.segment = given; });
        add_value(made, "-t,--token", "TOKEN", "A token of the container; repeat it for more",
                  [&](text given) { chosen.tokens.push_back(given); });
        if (what != verb::put)
            made.add_flag("--json", chosen.as_json, "Print an object for each entry");
        add_value(made, "KEY", "TEXT", "The entry's key", [&](text given) {
            chosen.keys.push_back(given);
        })->required(what == verb::get || what == verb::put);
        return made;
    };
    CLI::App& get = add(verb::get, "get", "Print an entry's value");
    auto* wait = get.add_flag("--wait", chosen.waits, "Wait until it exists");
    add_value(get, "--timeout", "TIME", "Give up waiting after this long", [&](text given) {
        chosen.timeout = text_form<duration>::parse(given);
    })->needs(wait);

    CLI::App& put = add(verb::put, "put", "Write an entry");
    const auto* given = put.add_option("VALUE", "Its value")->required();
    const auto* type = put.add_option("--type", "Its type (string)")
                           ->check(CLI::IsMember({"string", "integer", "real", "bool"}));
    put.callback([&chosen, given, type] {
        chosen.value = parse_typed(type->empty() ? "string" : type->results().front(),
                                   given->results().front());
    });

    add(verb::watch, "watch", "Print the entries that have the tokens, and then each change");
    add(verb::dump, "dump", "Print the entries that have the tokens, in every segment");
}

bool is_command(const CLI::App& app, text word) {
    return !app.get_subcommands([&](const CLI::App* each) { return each->check_name(word); })
                .empty();
}

void parse_words_for(CLI::App& app, std::vector<std::string> words) {
    std::ranges::reverse(words);
    app.parse(words);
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

}  // namespace

parsed_command parse_command_line(std::span<char* const> arguments) {
    // Every host starts one, and setting up the parser takes longer than the rest of that.
    if (arguments.size() == 2 && arguments[1] == std::string_view("daemon") &&
        !is_mpiexec(arguments[0]))
        return daemon_options();
    CLI::App app("Starts parallel jobs, and looks into those that run.", "sideband");
    app.set_version_flag("--version", "sideband " SIDEBAND_VERSION);
    app.require_subcommand(1);
    app.failure_message([](const CLI::App*, const CLI::Error& problem) {
        return fmt::format("sideband: {}\nSee `sideband --help` and `sideband COMMAND --help`.\n",
                           problem.what());
    });
    std::vector<std::string> words(arguments.begin() + 1, arguments.end());
    const bool is_mpi_form =
        is_mpiexec(arguments[0]) && words != std::vector<std::string>{"--version"};
    const bool is_run = is_mpi_form || (!words.empty() && words[0] == "run");
    run_options run;
    tool_options tool;
    const CLI::App& run_command = add_run(app, run);
    registry_options entries;
    run_options restart;
    checkpoint_options checkpoint;
    snapshots_options snapshots;
    doctor_options doctor;
    if (!is_run) {
        add_tools(app, tool);
        add_checkpoint_command(app, checkpoint);
        add_restart(app, restart);
        add_snapshots(app, snapshots);
        add_registry(app, entries);
        add_doctor(app, doctor);
        add_manual(app);
        add_completion(app);
    }

    try {
        if (is_mpi_form) {
            parse_run(app, run, read_mpiexec_words(run_command, words));
        } else if (is_run) {
            parse_run(app, run, {read_run_words(run_command, std::span(words).subspan(1))});
        } else if (!words.empty() && !words[0].starts_with('-') && !is_command(app, words[0])) {
            throw CLI::ValidationError(fmt::format("'{}' is not a command", words[0]));
        } else {
            parse_words_for(app, std::move(words));
        }
    } catch (const CLI::ParseError& problem) {
        return app.exit(problem) == 0 ? 0 : usage_status;
    }
    if (!is_run && app.got_subcommand("daemon")) return daemon_options();
    if (!is_run && app.got_subcommand("restart")) return restart;
    if (!is_run && app.got_subcommand("checkpoint")) return checkpoint;
    if (!is_run && app.got_subcommand("snapshots")) return snapshots;
    if (!is_run && app.got_subcommand("doctor")) return doctor;
    if (!is_run) return app.got_subcommand("registry") ? parsed_command(entries) : tool;
    return run;
}

}  // namespace sideband::command
