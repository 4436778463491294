#include <numeric>

#include <fmt/format.h>
#include <unistd.h>

#include <sideband/sideband.hpp>

#include "commands.hpp"

namespace sideband::command {
namespace {

task<> show_phases(io::loop& loop, launcher& head, const job& target, bool& has_shown) {
    for (;;) {
        co_await sleep_for(std::chrono::milliseconds(100));
        const auto now = co_await as_result(head.checkpoint_progress(target));
        if (!now) co_return;
        if (!now->in) continue;
        has_shown = true;
        const std::string line = fmt::format("{}sideband: {}: {} of {} ranks", clear_line,
                                             cr::phase_names.at(static_cast<std::size_t>(*now->in)),
                                             now->ranks_done, now->ranks);
        co_await print(loop, STDERR_FILENO, line);
    }
}

std::string describe_timing(const cr::timing& times, std::string_view title) {
    const auto seconds = [](duration span) { return std::chrono::duration<double>(span).count(); };
    const duration all = std::accumulate(times.begin(), times.end(), duration::zero());
    std::string table = fmt::format("{:<10} {:>10} {:>7}\n", title, "SECONDS", "SHARE");
    const auto add_row = [&](std::string_view called, duration span) {
        table += fmt::format("{:<10} {:>10.6f} {:>6.1f}%\n", called, seconds(span),
                             100 * seconds(span) / seconds(std::max(all, duration(1))));
    };
    for (std::size_t i = 0; i < times.size(); ++i) add_row(cr::phase_names.at(i), times.at(i));
    add_row("total", all);
    return table;
}

}  // namespace

task<int> checkpoint(io::loop& loop, checkpoint_options chosen) {
    const found_job found = co_await choose_job(loop, chosen.job);
    launcher head(loop, found.where);
    const job target = co_await head.find(found.listed.summary.id);

    bool has_shown = false;
    scope progress(loop);
    if (loop.backend().host().terminal_size_of(STDERR_FILENO))
        progress.spawn(show_phases(loop, head, target, has_shown));
    const auto taken = co_await as_result(head.checkpoint(target, chosen.then, chosen.timed));
    progress.clear();
    if (has_shown) co_await print(loop, STDERR_FILENO, std::string(clear_line));
    // A hook's own errors say nothing against this command line.
    if (!taken && taken.error().peer()) throw error(errc::conflict, taken.error().what());

    std::string text = fmt::format("snapshot {}: {} bytes in {}\n", taken->snapshot,
                                   taken->size_bytes, taken->path);
    if (chosen.shows_timing) text += describe_timing(taken->phases, "PHASE");
    if (const auto& own = taken->of_rank)
        text += describe_timing(*own, fmt::format("RANK {}", chosen.timed.rank));
    co_await print(loop, STDOUT_FILENO, text);
    co_return 0;
}

}  // namespace sideband::command
