#pragma once

#include <string>
#include <vector>

#include <CLI/CLI.hpp>

/// The man page and shell completion, which are both read off the parser and so cannot drift.
namespace sideband::command {

/// The hidden command `manual`, which prints the man page.
void add_manual(CLI::App& app);

/// The hidden command `complete`. It reads the words after `sideband`, one a line, and prints what
/// the last may become, each with a tab and its meaning. Nothing means that it may be a file.
void add_completion(CLI::App& app);

inline std::vector<const CLI::App*> visible_commands(const CLI::App& of) {
    return of.get_subcommands([](const CLI::App* each) { return !each->get_group().empty(); });
}

inline std::vector<const CLI::Option*> visible_options(const CLI::App& of) {
    return of.get_options([](const CLI::Option* each) { return !each->get_group().empty(); });
}

/// Such as `-H` and `--hosts`; none for a positional argument.
inline std::vector<std::string> spellings(const CLI::Option& option) {
    std::vector<std::string> all;
    for (const std::string& each : option.get_snames()) all.push_back("-" + each);
    for (const std::string& each : option.get_lnames()) all.push_back("--" + each);
    return all;
}

inline bool takes_value(const CLI::Option& option) { return option.get_items_expected_max() > 0; }

}  // namespace sideband::command
