#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <sideband/sideband.hpp>

#include "commands.hpp"

namespace sideband::command {
namespace {

using action = registry_options::verb;

/// A tool's name is random, and would tell the reader nothing.
std::string describe_owner(name owner) {
    if (owner.job < first_tool_job) return to_string(owner);
    return owner.job == runtime_job ? "the launcher" : "a tool";
}

std::string describe(const std::string& segment, const registry::event& shown,
                     const registry_options& chosen) {
    if (chosen.as_json) return to_json(segment, shown);
    const registry::entry& each = shown.entry;
    const bool is_text = each.value.type() == registry::value::kind::string;
    std::vector<std::string> words;
    for (const std::string& word : each.container.words()) words.push_back(quote_command({word}));
    return fmt::format(
        "{} {{{}}} {} = {}  (by {})\n",
        chosen.what == action::watch ? to_string(shown.what) : quote_command({segment}),
        fmt::join(words, ", "), quote_command({each.key}),
        is_text ? fmt::format("{:?}", to_string(each.value)) : to_string(each.value),
        describe_owner(each.owner));
}

task<std::string> get(registry::segment from, registry::query wanted,
                      const registry_options& chosen) {
    task<std::vector<registry::entry>> asking =
        chosen.waits ? from.wait_for(wanted) : from.get(wanted);
    const auto found =
        co_await with_timeout(std::move(asking), chosen.timeout.value_or(duration::max()));
    if (found.empty()) {
        throw error(errc::not_found,
                    fmt::format("there is no '{}' of {} in segment '{}'", chosen.keys.front(),
                                to_string(wanted.wanted()), from.name()));
    }
    if (chosen.as_json)
        co_return to_json(from.name(), {registry::event::kind::existing, found.front()});
    co_return to_string(found.front().value) + '\n';
}

/// Until the segment goes. If the launcher goes first, that is a failure: changes may be missing.
task<> watch(io::loop& loop, registry::segment watched, registry::query wanted,
             const registry_options& chosen) {
    registry::watch changes = co_await watched.watch(wanted, registry::from::existing);
    for (;;) {
        const auto change = co_await as_result(changes.next());
        if (change.code() == errc::not_found) co_return;
        if (change.code() == errc::peer_lost)
            throw error(errc::peer_lost, "the launcher has gone, with any changes not yet shown");
        co_await print(loop, STDOUT_FILENO, describe(watched.name(), *change, chosen));
    }
}

task<std::string> dump(registry::client all, registry::query wanted,
                       const registry_options& chosen) {
    std::vector<std::string> segments{chosen.segment.value_or("")};
    if (!chosen.segment) segments = co_await all.segments();
    std::string text;
    for (const std::string& called : segments) {
        auto entries = co_await all.segment(called).get(wanted);
        for (auto& each : entries)
            text += describe(called, {registry::event::kind::existing, std::move(each)}, chosen);
    }
    co_return text;
}

/// Inside a rank there is nothing to ask, and a launcher that is busy must not count as absent.
task<std::pair<launch::session, job_id>> locate(io::loop& loop, std::string given) {
    if (auto own = launch::session::enclosing(loop); own && given.empty()) co_return *own;
    const found_job found = co_await choose_job(loop, given);
    co_return std::pair(found.where, found.listed.summary.id);
}

}  // namespace

task<int> use_registry(io::loop& loop, registry_options chosen) {
    const auto found = co_await locate(loop, chosen.job);
    launcher head(loop, found.first);
    const registry::client all = head.registry();
    const registry::segment segment =
        chosen.segment ? all.segment(*chosen.segment) : all.job_segment(found.second);
    const registry::tokens container(chosen.tokens);
    registry::query many = registry::query::all_of(container);
    if (!chosen.keys.empty()) many = many.keys(chosen.keys);

    std::string text;
    switch (chosen.what) {
    case action::get:
        text = co_await get(segment, registry::query::exactly(container).keys(chosen.keys), chosen);
        break;
    case action::put: co_await segment.put(container, chosen.keys.front(), chosen.value); break;
    case action::watch: co_await watch(loop, segment, many, chosen); break;
    case action::dump: text = co_await dump(all, many, chosen); break;
    }
    co_await print(loop, STDOUT_FILENO, text);
    co_return 0;
}

}  // namespace sideband::command
