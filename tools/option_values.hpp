#pragma once

#include <functional>
#include <string>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <sideband/core/error.hpp>
#include <sideband/core/setting.hpp>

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

// options_checkpoint.cpp

/// What `run` has of them.
void add_checkpoint_options(CLI::App& run, run_options& chosen);
void add_restart_options(CLI::App& restart, run_options& chosen);
void add_checkpoint_command(CLI::App& app, checkpoint_options& chosen);

}  // namespace sideband::command
