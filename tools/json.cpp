#include "json.hpp"

#include <set>

#include "json_text.hpp"

namespace sideband::command {
namespace {

using json = nlohmann::ordered_json;

void require(bool holds, const std::string& place, std::string_view problem) {
    if (!holds) throw error(errc::invalid_argument, fmt::format("{} {}", place, problem));
}

std::string string_at(const json& value, const std::string& place) {
    require(value.is_string(), place, "must be a string");
    return value.get<std::string>();
}

program read_program(const json& object, const std::string& place, program made) {
    require(object.is_object() && object.contains("command"), place,
            R"(must be an object with a "command")");
    for (const auto& [key, value] : object.items()) {
        const std::string here = fmt::format("{}.{}", place, key);
        if (key == "command") {
            require(value.is_array() && !value.empty(), here,
                    R"(must be a list such as ["./solver", "-v"])");
            for (const json& word : value)
                made.command.push_back(string_at(word, "each word of " + here));
        } else if (key == "count") {
            require(value.is_number_unsigned() && value >= 1 && value <= max_job_size, here,
                    fmt::format("must be a whole number from 1 to {}", max_job_size));
            made.count = value.get<int>();
        } else if (key == "env") {
            require(value.is_object(), here, R"(must be an object such as {"NAME": "value"})");
            for (const auto& [variable, setting] : value.items()) {
                made.set_variable(variable,
                                  string_at(setting, fmt::format("{}.{}", here, variable)));
            }
        } else {
            require(key == "directory", here, "is not one of command, count, env and directory");
            made.directory = string_at(value, here);
        }
    }
    return made;
}

json parse_strictly(std::string_view text) {
    constexpr int deepest = 16;
    std::vector<std::set<std::string>> keys;
    // By default a repeated key silently replaces the first.
    const auto check = [&](int depth, json::parse_event_t event, const json& item) {
        require(depth <= deepest, "it", "is nested too deeply");
        if (event == json::parse_event_t::object_start) keys.emplace_back();
        if (event == json::parse_event_t::object_end) keys.pop_back();
        if (event == json::parse_event_t::key) {
            require(keys.back().insert(item.get<std::string>()).second, item.dump(),
                    "is given twice");
        }
        return true;
    };
    try {
        return json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    } catch (const json::exception& problem) {
        const std::string_view why = problem.what();
        throw error(errc::invalid_argument,
                    fmt::format("it is not JSON in UTF-8:{}", why.substr(why.find(']') + 1)));
    }
}

json rows_of(const std::vector<oob::traffic>& rows) {
    json list = json::array();
    for (const oob::traffic& row : rows) {
        list.push_back({{"job", row.peer.job == any_job ? json() : json(row.peer.job)},
                        {"rank", row.peer.rank == any_rank ? json() : json(row.peer.rank)},
                        {"tag", row.tag ? json(row.tag->value) : json()},
                        {"count", row.count},
                        {"bytes", row.bytes}});
    }
    return list;
}

json json_of(const registry::value& held) {
    switch (held.type()) {
    case registry::value::kind::boolean: return held.as<bool>();
    case registry::value::kind::integer: return held.as<std::int64_t>();
    case registry::value::kind::real: return held.as<double>();
    default: return to_string(held);
    }
}

}  // namespace

std::vector<program> parse_job_file(std::string_view text, const std::string& path,
                                    const program& defaults) {
    try {
        const json file = parse_strictly(text);
        require(file.is_object() && file.contains("programs"), "it",
                R"(must be an object with "programs")");
        for (const auto& [key, value] : file.items())
            require(key == "programs", key, "is not a known key");
        require(file["programs"].is_array() && !file["programs"].empty(), "programs",
                "must be a list of one or more");
        job_spec spec;
        for (const json& each : file["programs"]) {
            spec.programs.push_back(
                read_program(each, fmt::format("programs[{}]", spec.programs.size()), defaults));
        }
        static_cast<void>(spec.checked_size());
        return spec.programs;
    } catch (const error& problem) {
        throw error(problem.code(), fmt::format("{}: {}", path, problem.what()));
    }
}

std::string to_json(const std::vector<listed_job>& jobs) {
    json list = json::array();
    for (const listed_job& each : jobs) {
        const job_summary& job = each.summary;
        list.push_back({{"id", each.label()},
                        {"launcher", each.launcher},
                        {"job", job.id},
                        {"parent", job.parent ? json(to_string(*job.parent)) : json()},
                        {"state", to_string(job.state)},
                        {"size", job.size},
                        {"running", job.running},
                        {"seconds", std::chrono::duration<double>(job.age).count()},
                        {"command", job.command}});
    }
    return json_text(list);
}

std::string to_json(const std::vector<rank_status>& ranks) {
    json list = json::array();
    for (const rank_status& each : ranks) {
        json row = {{"rank", each.rank},
                    {"host", each.host},
                    {"pid", each.process_id},
                    {"state", each.state}};
        if (each.activity) {
            row["receives"] = rows_of(each.activity->receives);
            row["sends"] = rows_of(each.activity->sends);
            row["unreceived"] = rows_of(each.activity->unreceived);
        }
        if (const auto& in = each.collective) {
            row["collective"] = {
                {"kind", in->kind}, {"number", in->number}, {"missing", in->missing}};
        }
        list.push_back(std::move(row));
    }
    return json_text(list);
}

std::string to_json(const std::string& segment, const registry::event& shown) {
    const registry::entry& each = shown.entry;
    const json row = {{"event", to_string(shown.what)},       {"segment", segment},
                      {"tokens", each.container.words()},     {"key", each.key},
                      {"type", to_string(each.value.type())}, {"value", json_of(each.value)},
                      {"owner", to_string(each.owner)},       {"version", each.version}};
    return json_text(row, -1);
}

std::string to_json(const settings& all) {
    json list = json::array();
    for (const any_setting* each : all.all()) {
        list.push_back({{"name", each->name()},
                        {"variable", each->variable()},
                        {"value", each->text()},
                        {"is_default", !each->is_set()},
                        {"help", each->help()}});
    }
    return json_text(list);
}

}  // namespace sideband::command
