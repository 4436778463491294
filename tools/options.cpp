#include "options.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "mpiexec.hpp"
#include "option_values.hpp"
#include "outline.hpp"

namespace sideband::command {
namespace {

bool is_command(const CLI::App& app, text word) {
    return !app.get_subcommands([&](const CLI::App* each) { return each->check_name(word); })
                .empty();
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
