#include "snapshots.hpp"

#include <algorithm>
#include <ctime>
#include <optional>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <sideband/cr/store.hpp>

#include "commands.hpp"
#include "json_text.hpp"

namespace sideband::command {
namespace {

struct examined_snapshot {
    cr::snapshot_number number = 0;
    std::string path;
    std::optional<cr::manifest> contents;
    std::string state;
    std::string problem;
};

/// Nothing if a running job has pruned it meanwhile.
task<std::optional<examined_snapshot>> examine(const cr::catalogue& all, cr::snapshot_number number,
                                               bool is_quick) {
    examined_snapshot found{.number = number, .path = all.path_of(number)};
    try {
        found.contents = co_await all.read(number);
        co_await all.check_sizes(*found.contents);
        if (!is_quick) co_await all.verify(*found.contents);
        found.state = is_quick ? "present" : "whole";
        co_return found;
    } catch (const error& failure) {
        found.state = failure.code() == cr::damaged() ? "damaged" : "unreadable";
        found.problem = failure.what();
    }
    const std::vector<cr::snapshot_number> left = co_await all.list();
    if (!std::ranges::binary_search(left, number)) co_return std::nullopt;
    co_return found;
}

std::string in_units(std::uint64_t bytes) {
    auto amount = static_cast<double>(bytes);
    if (amount < 1024) return fmt::format("{} B", bytes);
    for (const char* unit : {"KiB", "MiB", "GiB"}) {
        amount /= 1024;
        if (amount < 1024) return fmt::format("{:.1f} {}", amount, unit);
    }
    return fmt::format("{:.1f} TiB", amount / 1024);
}

std::string in_local_time(std::time_t when) {
    std::tm parts{};
    return ::localtime_r(&when, &parts) != nullptr ? fmt::format("{:%F %T}", parts) : "-";
}

std::string command_of(const cr::manifest& snapshot) {
    std::string line;
    for (const program& each : snapshot.programs)
        line += (line.empty() ? "" : " : ") + quote_command(each.command);
    return line;
}

std::string snapshot_table(const std::vector<examined_snapshot>& all) {
    constexpr auto row = "{:>8}  {:<19}  {:>5}  {:>10}  {:<5}  {:<10}  {}\n";
    std::string table =
        fmt::format(row, "SNAPSHOT", "TAKEN", "RANKS", "SIZE", "KIND", "STATE", "COMMAND");
    for (const examined_snapshot& each : all) {
        if (const std::optional<cr::manifest>& held = each.contents) {
            table += fmt::format(row, each.number, in_local_time(held->created_seconds),
                                 held->ranks.size(), in_units(held->size_bytes()),
                                 held->checkpointer, each.state, command_of(*held));
        } else {
            table += fmt::format(row, each.number, "-", "-", "-", "-", each.state, "-");
        }
        if (!each.problem.empty()) table += fmt::format("{:10}{}\n", "", each.problem);
    }
    return table;
}

std::string snapshots_as_json(const std::vector<examined_snapshot>& all) {
    auto list = nlohmann::ordered_json::array();
    for (const examined_snapshot& each : all) {
        nlohmann::ordered_json entry{
            {"snapshot", each.number}, {"path", each.path}, {"state", each.state}};
        if (!each.problem.empty()) entry["problem"] = each.problem;
        if (const std::optional<cr::manifest>& held = each.contents) {
            entry["created"] = held->created_seconds;
            entry["ranks"] = held->ranks.size();
            entry["bytes"] = held->size_bytes();
            entry["checkpointer"] = held->checkpointer;
            entry["command"] = command_of(*held);
        }
        list.push_back(std::move(entry));
    }
    return json_text(list);
}

}  // namespace

task<int> list_snapshots(io::loop& loop, snapshots_options chosen) {
    const cr::catalogue all(loop, chosen.directory);
    const std::vector<cr::snapshot_number> numbers = co_await all.list();
    if (numbers.empty()) throw error(errc::not_found, all.directory() + " holds no snapshot");
    std::vector<examined_snapshot> found;
    for (const cr::snapshot_number number : numbers) {
        std::optional<examined_snapshot> next = co_await examine(all, number, chosen.is_quick);
        if (next) found.push_back(std::move(*next));
    }
    const std::string text = chosen.as_json ? snapshots_as_json(found) : snapshot_table(found);
    co_await print(loop, STDOUT_FILENO, text);
    co_return std::ranges::all_of(found, &std::string::empty, &examined_snapshot::problem) ? 0 : 1;
}

}  // namespace sideband::command
