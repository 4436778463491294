#include <algorithm>
#include <cctype>
#include <iostream>
#include <span>

#include <fmt/format.h>

#include <sideband/core/text.hpp>

#include "outline.hpp"

namespace sideband::command {
namespace {

/// Where some whole words lead.
struct cursor {
    const CLI::App* command = nullptr;
    const CLI::Option* awaited = nullptr;  ///< The option whose value comes next.
    bool is_past_options = false;
};

cursor follow(const CLI::App& app, std::span<const std::string> words) {
    cursor at{.command = &app};
    for (const std::string& word : words) {
        const std::vector<const CLI::App*> commands = visible_commands(*at.command);
        const auto named = std::ranges::find(commands, word, &CLI::App::get_name);
        if (at.awaited != nullptr) {
            // Bash makes three words of --name=value.
            if (word != "=") at.awaited = nullptr;
        } else if (word.starts_with('-') && word != "--") {
            const CLI::Option* option = at.command->get_option_no_throw(word);
            if (option != nullptr && takes_value(*option)) at.awaited = option;
        } else if (named != commands.end()) {
            at.command = *named;
        } else if (word == "--" || at.command->get_name() == "run") {
            at.is_past_options = true;
            break;
        }
    }
    return at;
}

std::string offers(const CLI::App& app, std::span<const std::string> words) {
    const cursor at = follow(app, words.first(words.size() - 1));
    std::string lines;
    const auto offer = [&](std::string_view word, std::string_view meaning) {
        if (word.starts_with(words.back())) lines += fmt::format("{}\t{}\n", word, meaning);
    };
    if (at.is_past_options) return lines;
    if (at.awaited != nullptr) {
        // In a type such as RANK|all|none, capitals stand for a value, and the rest are choices.
        const std::string type = at.awaited->get_type_name();
        for (const std::string_view each : detail::split(type, '|')) {
            if (std::islower(static_cast<unsigned char>(each[0])) != 0) offer(each, "");
        }
    } else if (words.back().starts_with('-')) {
        for (const CLI::Option* option : visible_options(*at.command)) {
            for (const std::string& each : spellings(*option))
                offer(each, option->get_description());
        }
    } else {
        for (const CLI::App* each : visible_commands(*at.command))
            offer(each->get_name(), each->get_description());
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
