#include "job_file.hpp"

#include <array>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <sideband/core/error.hpp>
#include <sideband/core/text.hpp>

namespace sideband::command {
namespace {

/// Not the kind that keeps the order of keys, which finds each by a search of all.
using job_json = nlohmann::json;

void require_of(bool holds, const std::string& place, std::string_view problem) {
    if (!holds) throw error(errc::invalid_argument, fmt::format("{} {}", place, problem));
}

std::string string_at(const job_json& value, const std::string& place) {
    require_of(value.is_string(), place, "must be a string");
    return value.get<std::string>();
}

program read_program(const job_json& object, const std::string& place, program made) {
    require_of(object.is_object() && object.contains("command"), place,
               R"(must be an object with a "command")");
    for (const auto& [key, value] : object.items()) {
        const std::string here = fmt::format("{}.{}", place, key);
        if (key == "command") {
            require_of(value.is_array() && !value.empty(), here,
                       R"(must be a list such as ["./solver", "-v"])");
            for (const job_json& word : value)
                made.command.push_back(string_at(word, "each word of " + here));
        } else if (key == "count") {
            require_of(value.is_number() && value >= 1 && value <= max_job_size &&
                           value == value.get<int>(),
                       here, fmt::format("must be a whole number from 1 to {}", max_job_size));
            made.count = value.get<int>();
        } else if (key == "env") {
            require_of(value.is_object(), here, R"(must be an object such as {"NAME": "value"})");
            for (const auto& [variable, setting] : value.items()) {
                made.set_variable(variable,
                                  string_at(setting, fmt::format("{}.{}", here, variable)));
            }
        } else {
            require_of(key == "directory", here, "is not one of command, count, env and directory");
            made.directory = string_at(value, here);
        }
    }
    return made;
}

job_json parse_strictly(std::string_view text) {
    constexpr int deepest = 16;
    std::array<std::set<std::string>, deepest + 1> keys;  // Of the object open at each depth.
    // By default a repeated key silently replaces the first. This pass keeps nothing, since with a
    // callback the parser goes through a list again for each object that is added to it.
    const auto check = [&](int depth, job_json::parse_event_t event, const job_json& item) {
        require_of(depth <= deepest, "it", fmt::format("is nested more than {} deep", deepest));
        if (event == job_json::parse_event_t::object_start) keys.at(depth).clear();
        if (event == job_json::parse_event_t::key) {
            require_of(keys.at(depth - 1).insert(item.get<std::string>()).second, item.dump(),
                       "is given twice");
        }
        return false;
    };
    const auto parse = [text](const job_json::parser_callback_t& callback) {
        return job_json::parse(text, callback, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    };
    try {
        parse(check);
        return parse(nullptr);
    } catch (const job_json::exception& problem) {
        const std::string_view why = problem.what();
        throw error(errc::invalid_argument,
                    fmt::format("it is not JSON in UTF-8:{}", why.substr(why.find(']') + 1)));
    }
}

}  // namespace

std::vector<program> parse_job_file(std::string_view text, const std::string& path,
                                    const program& defaults) {
    try {
        const job_json file = parse_strictly(detail::as_utf8(text));
        require_of(file.is_object() && file.contains("programs"), "it",
                   R"(must be an object with "programs")");
        for (const auto& [key, value] : file.items())
            require_of(key == "programs", key, "is not a known key");
        require_of(file["programs"].is_array() && !file["programs"].empty(), "programs",
                   "must be a list of one or more");
        job_spec spec;
        for (const job_json& each : file["programs"]) {
            spec.programs.push_back(
                read_program(each, fmt::format("programs[{}]", spec.programs.size()), defaults));
        }
        static_cast<void>(spec.checked_size());
        return spec.programs;
    } catch (const error& problem) {
        throw error(problem.code(), fmt::format("{}: {}", path, problem.what()));
    }
}

}  // namespace sideband::command
