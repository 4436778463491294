#include <algorithm>
#include <cctype>
#include <iostream>
#include <map>
#include <span>

#include <fmt/format.h>

#include <sideband/core/text.hpp>

#include "mpiexec.hpp"
#include "outline.hpp"

namespace sideband::command {
namespace {

bool is_word_break(std::string_view word) { return word == "=" || word == ":"; }

/// Bash makes three words of --name=value, and of host:4.
std::vector<std::string> rejoin(std::span<const std::string> pieces) {
    std::vector<std::string> words;
    for (std::size_t at = 0; at < pieces.size(); ++at) {
        if (at == 0 || !(is_word_break(pieces[at]) || is_word_break(pieces[at - 1])))
            words.emplace_back();
        words.back() += pieces[at];
    }
    return words;
}

bool is_past_options(const CLI::App& command, std::span<const std::string> words) {
    if (std::ranges::find(words, "--") != words.end()) return true;
    try {
        return command.get_name() == "run" && !read_run_words(command, words).command.empty();
    } catch (const CLI::ParseError&) {
        return false;  // The last option still lacks its value.
    }
}

/// What may follow `words`, each with its meaning, given that it starts as `begun` does.
std::map<std::string, std::string> candidates(const CLI::App& command,
                                              std::span<const std::string> words,
                                              const std::string& begun) {
    const std::vector<const CLI::App*> commands = visible_commands(command);
    for (const CLI::App* each : commands) {
        if (!words.empty() && words[0] == each->get_name())
            return candidates(*each, words.subspan(1), begun);
    }
    std::map<std::string, std::string> found;
    if (is_past_options(command, words)) return found;

    const std::string stem = begun.substr(0, begun.find('=') + 1);
    std::string name = words.empty() ? "" : words.back();
    if (stem.starts_with("--")) name = stem.substr(0, stem.size() - 1);
    const CLI::Option* awaited =
        name.starts_with('-') ? command.get_option_no_throw(name) : nullptr;
    if (awaited != nullptr && takes_value(*awaited)) {
        // In a type such as RANK|all|none, capitals stand for a value, and the rest are choices.
        const std::string type = awaited->get_type_name();
        for (const std::string_view each : detail::split(type, '|')) {
            if (std::islower(static_cast<unsigned char>(each[0])) != 0)
                found.emplace(stem + std::string(each), "");
        }
    } else if (begun.starts_with('-')) {
        for (const CLI::Option* option : visible_options(command)) {
            for (const std::string& each : spellings(*option))
                found.emplace(each, option->get_description());
        }
    } else {
        for (const CLI::App* each : commands)
            found.emplace(each->get_name(), each->get_description());
    }
    return found;
}

std::string offers(const CLI::App& app, std::span<const std::string> pieces) {
    const std::vector<std::string> words = rejoin(pieces);
    const std::string& begun = words.back();
    // The shell replaces only its own last piece.
    const std::size_t kept =
        begun.size() - (is_word_break(pieces.back()) ? 0 : pieces.back().size());
    std::string lines;
    for (const auto& [word, meaning] :
         candidates(app, std::span(words).first(words.size() - 1), begun)) {
        if (word.starts_with(begun)) lines += fmt::format("{}\t{}\n", word.substr(kept), meaning);
    }
    return lines;
}

}  // namespace

void add_completion(CLI::App& app) {
    app.add_subcommand("complete")->group("")->callback([&app] {
        std::vector<std::string> words;
        for (std::string word; std::getline(std::cin, word);) words.push_back(word);
        if (words.empty()) words.emplace_back();
        std::cout << offers(app, words);
        throw CLI::Success();
    });
}

}  // namespace sideband::command
