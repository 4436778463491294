#include "mpiexec.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace sideband::command {
namespace {

using word_span = std::span<const std::string>;

/// Another launcher's name for one of our options, with one dash or two.
struct alias {
    std::string_view theirs;
    std::string_view ours;  ///< Empty if it asks for what we do anyway.
};

constexpr std::array aliases{alias{"np", "-n"},
                             alias{"n", "-n"},
                             alias{"host", "--hosts"},
                             alias{"H", "--hosts"},
                             alias{"f", "--hostfile"},
                             alias{"machinefile", "--hostfile"},
                             alias{"N", "--per-host"},
                             alias{"npernode", "--per-host"},
                             alias{"wd", "--wdir"},
                             alias{"l", "--label"},
                             alias{"prepend-rank", "--label"},
                             alias{"tag-output", "--label"},
                             alias{"timestamp-output", "--timestamp"},
                             alias{"genv", "-x"},
                             alias{"env", "-x"},
                             alias{"mca", "-x"},
                             alias{"path", "-x"},
                             alias{"oversubscribe", ""},
                             alias{"allow-run-as-root", ""},
                             alias{"genvall", ""},
                             alias{"envall", ""}};

std::string take_word(word_span& rest, const std::string& option) {
    if (rest.empty()) throw CLI::ValidationError(option + " lacks a value");
    std::string first = rest.front();
    rest = rest.subspan(1);
    return first;
}

/// The value for `-x`, from the first value of an option that sets a variable in its own way.
std::string as_variable(const std::string& option, std::string value, word_span& rest) {
    if (option.ends_with("-path")) {
        const char* const search = std::getenv("PATH");
        return "PATH=" + value + ':' + (search != nullptr ? search : "/usr/bin:/bin");
    }
    if (option.ends_with("-mca")) value.insert(0, "OMPI_MCA_");
    if (option == "-x" || value.find('=') != std::string::npos) return value;
    return value + '=' + take_word(rest, option);
}

/// `is_own(theirs, ours)` says whether an option is for the part's program alone.
command_part read_part(const CLI::App& run, word_span rest, auto is_own) {
    command_part part;
    while (!rest.empty() && rest[0].size() > 1 && rest[0][0] == '-') {
        const std::string word = take_word(rest, "");
        if (word == "--") break;
        const std::size_t equals = word.starts_with("--") ? word.find('=') : std::string::npos;
        const std::string theirs = word.substr(0, equals);
        const std::string bare = theirs.substr(theirs[1] == '-' ? 2 : 1);
        const auto* const known = std::ranges::find(aliases, bare, &alias::theirs);
        std::string ours = bare.size() == 1 ? theirs : "--" + bare;
        if (known != aliases.end()) ours = known->ours;
        if (ours.empty()) continue;

        const CLI::Option* const option = run.get_option_no_throw(ours);
        std::vector<std::string>& into = is_own(bare, ours) ? part.own_options : part.options;
        if (option == nullptr) {
            // Such as -n4, or a mistake. The parser knows which.
            (is_own(bare, word.substr(0, 2)) ? part.own_options : part.options).push_back(word);
        } else if (option->get_items_expected_max() == 0) {
            into.push_back(ours + word.substr(theirs.size()));
        } else {
            std::string value =
                equals != std::string::npos ? word.substr(equals + 1) : take_word(rest, theirs);
            into.push_back(ours);
            into.push_back(ours == "-x" ? as_variable(theirs, value, rest) : value);
        }
    }
    part.command.assign(rest.begin(), rest.end());
    return part;
}

}  // namespace

bool is_mpiexec(std::string_view own_path) noexcept {
    return own_path.ends_with("mpiexec") || own_path.ends_with("mpirun");
}

command_part read_run_words(const CLI::App& run, word_span words) {
    return read_part(run, words, [](std::string_view, std::string_view) { return false; });
}

std::vector<command_part> read_mpiexec_words(const CLI::App& run, word_span words) {
    if (std::ranges::find(words, ":") == words.end()) return {read_run_words(run, words)};
    std::vector<command_part> parts;
    for (auto begin = words.begin();; ++begin) {
        const auto is_own = [&](std::string_view theirs, std::string_view ours) {
            // Before the first program, -x is commonly meant for all.
            if (ours == "-x")
                return theirs == "env" || theirs == "path" || (theirs == "x" && !parts.empty());
            return ours == "-n" || ours == "--wdir" || ours == "--hosts";
        };
        const auto end = std::find(begin, words.end(), ":");
        parts.push_back(read_part(run, {begin, end}, is_own));
        if (parts.back().command.empty())
            throw CLI::ValidationError("each side of a ':' needs a program");
        if (end == words.end()) return parts;
        begin = end;
    }
}

}  // namespace sideband::command
