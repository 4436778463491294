#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <sideband/core/error.hpp>
#include <sideband/core/setting.hpp>

#include "mpiexec.hpp"
#include "options.hpp"

/// What the files that describe the command line share.
namespace sideband::command {

using text = const std::string&;

[[noreturn]] inline void refuse(const std::string& why) {
    throw error(errc::invalid_argument, why);
}

inline int parse_rank(text given) {
    const int rank = text_form<int>::parse(given);
    if (rank < 0) refuse("a rank cannot be negative");
    return rank;
}

inline int parse_count(text given) {
    const int count = text_form<int>::parse(given);
    if (count < 1) refuse("the least is 1");
    return count;
}

/// An option whose each value is given to `take`, which may throw an `error`.
inline CLI::Option* add_value(CLI::App& to, text names, text kind, text help,
                              const std::function<void(text)>& take) {
    const auto take_each = [take, names](const CLI::results_t& values) {
        for (text value : values) {
            try {
                // Most likely a shell variable that was not set.
                if (value.empty()) refuse("it is empty");
                take(value);
            } catch (const error& problem) {
                throw CLI::ValidationError(
                    fmt::format("bad value '{}' for {}: {}", value, names, problem.what()));
            }
        }
        return true;
    };
    return to.add_option(names, take_each, help)
        ->type_name(kind)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

/// An option that takes one of two or more words, and sets `chosen` to what that stands for.
template <class T>
CLI::Option* add_choice(CLI::App& to, text names, std::vector<std::pair<std::string, T>> choices,
                        text help, T& chosen) {
    std::string kind = choices.front().first;
    std::string expected = "expected " + kind;
    for (std::size_t i = 1; i < choices.size(); ++i) {
        kind += '|' + choices[i].first;
        expected += (i + 1 == choices.size() ? " or " : ", ") + choices[i].first;
    }
    return add_value(to, names, kind, help, [&chosen, choices, expected](text given) {
        const auto found = std::ranges::find(choices, given, &std::pair<std::string, T>::first);
        if (found == choices.end()) refuse(expected);
        chosen = found->second;
    });
}

inline void add_job_argument(CLI::App& to, std::string& job) {
    add_value(to, "JOB", "ID", "As `sideband ps` lists it; not needed if there is one",
              [&](text given) { job = given; })
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
}

inline void parse_words_for(CLI::App& app, std::vector<std::string> words) {
    std::ranges::reverse(words);
    app.parse(words);
}

// options_run.cpp

CLI::App& add_run(CLI::App& app, run_options& chosen);
void add_restart(CLI::App& app, run_options& chosen);

/// `app` has had `add_run` for `chosen`.
void parse_run(CLI::App& app, run_options& chosen, const std::vector<command_part>& parts);

// options_tools.cpp

void add_style_options(CLI::App& to, iof::format& style);
void add_tools(CLI::App& app, tool_options& chosen);
void add_registry(CLI::App& app, registry_options& chosen);
void add_snapshots(CLI::App& app, snapshots_options& chosen);
void add_doctor(CLI::App& app, doctor_options& chosen);

// options_checkpoint.cpp

/// What `run` has of them.
void add_checkpoint_options(CLI::App& run, run_options& chosen);
void add_restart_options(CLI::App& restart, run_options& chosen);
void add_checkpoint_command(CLI::App& app, checkpoint_options& chosen);

}  // namespace sideband::command
