#pragma once

#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

/// The command lines that people write for mpiexec and mpirun, in the terms of `sideband run`.
namespace sideband::command {

/// Some options, as we spell them, and the program that follows them.
struct command_part {
    std::vector<std::string> options;      ///< For the whole job.
    std::vector<std::string> own_options;  ///< For this program alone, if there are others.
    std::vector<std::string> command;
};

/// Whether we were started under a name such as `sideband-mpiexec`.
bool is_mpiexec(std::string_view own_path) noexcept;

/// Takes the words after `run`. The parser never sees the command, so nothing of it can be altered.
command_part read_run_words(const CLI::App& run, std::span<const std::string> words);

/// The same for each of the parts between `:` words.
std::vector<command_part> read_mpiexec_words(const CLI::App& run,
                                             std::span<const std::string> words);

}  // namespace sideband::command
