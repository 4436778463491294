#include "restart.hpp"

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
                        fmt::format("{} was moved from or is a copy of {}, whose output files a "
                                    "restart would cut back: give --output-dir",
                                    rules.directory, text));
        }
    }
}

}  // namespace sideband::command
