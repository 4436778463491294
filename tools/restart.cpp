#include "restart.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include <sideband/core/text.hpp>
#include <sideband/cr/store.hpp>
#include <sideband/io/signals.hpp>

namespace sideband::command {

void record_options(io::backend& backend, run_options& chosen) {
    auto& notes = chosen.checkpoints.notes;
    if (chosen.checkpoint_signal != 0) notes["signal"] = io::signal_name(chosen.checkpoint_signal);
    notes["max_restarts"] = text_form<int>::print(chosen.max_restarts);
    notes["keep_going"] = text_form<bool>::print(chosen.spec.keep_going);
    notes["merge_stderr"] = text_form<bool>::print(chosen.spec.merge_stderr);
    if (chosen.spec.torch_environment) notes["torch_env"] = "true";
    if (!chosen.spec.serves_mpi) notes["no_mpi"] = "true";
    if (const std::string& path = chosen.output_dir; !path.empty()) {
        const std::string here = backend.host().current_directory();
        notes["output_dir"] = detail::anchored(path, here);
        notes["output_is_of"] = detail::anchored(chosen.checkpoints.directory, here);
    }
}

task<> recall_options(io::loop& loop, run_options& chosen) {
    cr::policy& rules = chosen.checkpoints;
    cr::catalogue snapshots(loop, rules.directory);
    task<cr::manifest> reading =
        rules.snapshot ? snapshots.read(*rules.snapshot) : snapshots.newest();
    const cr::manifest source = co_await reading;

    chosen.spec.programs = source.programs;
    chosen.has_count = true;
    for (program& each : chosen.spec.programs) {
        const program& given = chosen.defaults;
        each.variables.insert(each.variables.end(), given.variables.begin(), given.variables.end());
        if (!given.directory.empty()) each.directory = given.directory;
    }

    cr::policy recorded = cr::policy::recorded_in(source);
    const auto is_open = [&](const char* option) { return !chosen.given.contains(option); };
    if (is_open("--checkpoint-every")) rules.every = recorded.every;
    if (is_open("--keep")) rules.keep = recorded.keep;
    if (is_open("--checkpoint-timeout")) rules.timeout = recorded.timeout;
    if (is_open("--checkpoint-background")) rules.in_background = recorded.in_background;
    rules.checkpointer = recorded.checkpointer;
    for (const auto& [note, text] : recorded.notes) {
        if (note == "signal" && is_open("--checkpoint-signal"))
            chosen.checkpoint_signal = io::parse_signal(text);
        if (note == "max_restarts" && is_open("--max-restarts"))
            chosen.max_restarts = text_form<int>::parse(text);
        if (note == "keep_going" && is_open("--keep-going"))
            chosen.spec.keep_going = text_form<bool>::parse(text);
        if (note == "merge_stderr" && is_open("--merge-stderr"))
            chosen.spec.merge_stderr = text_form<bool>::parse(text);
        if (note == "torch_env") chosen.spec.torch_environment = true;
        if (note == "no_mpi") chosen.spec.serves_mpi = false;
        if (note == "output_dir" && is_open("--output-dir")) chosen.output_dir = text;
        std::error_code gone;
        if (note == "output_is_of" && is_open("--output-dir") &&
            !std::filesystem::equivalent(text, rules.directory, gone)) {
            throw error(errc::conflict,
                        fmt::format("{} is a copy of {}, whose output files a restart would cut "
                                    "back: give --output-dir",
                                    rules.directory, text));
        }
    }
}

bool plan_retry(run_options& chosen, const std::vector<host_status>& hosts) {
    cr::policy& rules = chosen.checkpoints;
    if (rules.resume == cr::resumption::refuse) rules.resume = cr::resumption::if_any;
    rules.snapshot.reset();
    rules.waits_for_debugger = false;
    chosen.has_count = true;
    const auto is_lost = [&](const host_entry& listed) {
        return std::ranges::any_of(hosts, [&](const host_status& each) {
            return each.host.name == listed.name && each.state == host_status::stage::lost;
        });
    };
    if (std::erase_if(chosen.places.hosts, is_lost) == 0) return true;
    // The same ranks must now fit on fewer hosts.
    chosen.spec.per_host = 0;
    chosen.spec.host_of.clear();
    return !chosen.places.hosts.empty();
}

task<std::string> describe_retry(io::loop& loop, const run_options& chosen, int number) {
    const cr::catalogue snapshots(loop, chosen.checkpoints.directory);
    const std::vector<cr::snapshot_number> present = co_await snapshots.list();
    co_return fmt::format(
        "sideband: restart {} of at most {}{}\n", number, chosen.max_restarts,
        present.empty() ? ", from the start, since there is no snapshot yet" : "");
}

}  // namespace sideband::command
