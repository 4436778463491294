#include "json.hpp"

#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "json_text.hpp"

namespace sideband::command {
namespace {

using json = nlohmann::ordered_json;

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
    case registry::value::kind::real:
        return std::isfinite(held.as<double>()) ? json(held.as<double>()) : json(to_string(held));
    default: return to_string(held);
    }
}

bool can_be_json(const json& value) {
    try {
        return !value.dump().empty();
    } catch (const json::type_error&) {
        return false;
    }
}

}  // namespace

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
            row["collective"] = {{"kind", in->kind}, {"number", in->number}};
            if (!in->missing.empty()) row["collective"]["missing"] = in->missing;
        }
        list.push_back(std::move(row));
    }
    return json_text(list);
}

std::string to_json(const std::string& segment, const registry::event& shown) {
    const registry::entry& each = shown.entry;
    json row = {{"event", to_string(shown.what)},       {"segment", segment},
                {"tokens", each.container.words()},     {"key", each.key},
                {"type", to_string(each.value.type())}, {"value", json_of(each.value)},
                {"owner", to_string(each.owner)},       {"version", each.version}};
    if (!can_be_json(row["value"]))
        row["hex"] = fmt::format("{:02x}", fmt::join(each.value.raw(), ""));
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
