#include "start_up.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <sideband/sideband.hpp>

#include "commands.hpp"
#include "plan.hpp"

namespace sideband::command {
namespace {

constexpr duration slow_start = std::chrono::seconds(1);
constexpr duration progress_interval = std::chrono::milliseconds(250);

task<job> size_and_create(io::loop& loop, launcher& head, run_options& chosen) {
    if (fills_hosts(chosen)) {
        const int slots = co_await head.slots();
        chosen.spec.programs.front().count = slots;
    }
    // Two files for each rank, on top of what its daemon needs. The sum is asked for first, so that
    // a refusal names a limit that is enough.
    if (!chosen.output_dir.empty()) {
        constexpr std::size_t spare = 32;
        const std::size_t for_each_rank = chosen.places.hosts.size() > 1 ? 2 : 7;
        loop.backend().host().reserve_descriptors(
            (for_each_rank * static_cast<std::size_t>(chosen.spec.checked_size())) + spare);
    }
    co_return co_await head.create(chosen.spec);
}

/// Such as "3 of 8 hosts are ready; waiting for d, e, f, ...".
task<std::string> describe_progress(launcher& head) {
    constexpr std::size_t most_named = 3;
    const std::vector<host_status> hosts = co_await head.hosts();
    std::size_t ready = 0;
    std::vector<std::string> awaited;
    for (const host_status& each : hosts) {
        if (each.state == host_status::stage::ready) ++ready;
        if (each.state == host_status::stage::starting) awaited.push_back(each.host.name);
    }
    const std::size_t all = ready + awaited.size();
    if (awaited.size() > most_named) {
        awaited.resize(most_named);
        awaited.emplace_back("...");
    }
    co_return fmt::format("{} of {} hosts are ready{}{}", ready, all,
                          awaited.empty() ? "" : "; waiting for ", fmt::join(awaited, ", "));
}

task<> show_progress(io::loop& loop, launcher& head, bool& has_shown) {
    co_await sleep_for(slow_start);
    for (;;) {
        const auto size = loop.backend().host().terminal_size_of(STDERR_FILENO);
        if (!size) co_return;
        std::string line = "sideband: ";
        line += co_await describe_progress(head);
        // A line that wrapped could not be cleared.
        if (size->columns != 0) line.resize(std::min<std::size_t>(line.size(), size->columns - 1U));
        line.insert(0, clear_line);
        has_shown = true;
        co_await print(loop, STDERR_FILENO, line);
        co_await sleep_for(progress_interval);
    }
}

/// So that hosts which have gone down together are all known, and do not each cost a try.
task<> await_remaining_hosts(launcher& head) {
    for (;;) {
        const std::vector<host_status> hosts = co_await head.hosts();
        const auto is_starting = [](const host_status& each) {
            return each.state == host_status::stage::starting;
        };
        if (std::ranges::none_of(hosts, is_starting)) co_return;
        co_await sleep_for(std::chrono::milliseconds(10));
    }
}

/// Gives the exit status, once a signal or the timeout says to stop waiting.
task<int> await_interruption(signal_relay& signals, duration limit) {
    const auto number = co_await as_result(with_timeout(signals.await_order_to_give_up(), limit));
    co_return number.code() == errc::timed_out ? job_result::timed_out : 128 + *number;
}

}  // namespace

task<std::variant<job, int>> create_job(io::loop& loop, launcher& head, run_options& chosen,
                                        signal_relay& signals, bool is_retry) {
    if (chosen.places.hosts.empty()) co_return co_await size_and_create(loop, head, chosen);

    const duration limit = chosen.spec.timeout.value_or(duration::max());
    bool has_shown = false;
    scope progress(loop);
    progress.spawn(show_progress(loop, head, has_shown));
    const auto raced = co_await as_result(
        race(size_and_create(loop, head, chosen), await_interruption(signals, limit)));
    progress.clear();
    if (has_shown) co_await print(loop, STDERR_FILENO, std::string(clear_line));
    if (raced && !std::get<1>(*raced)) co_return *std::get<0>(*raced);

    if (!raced && is_retry)
        static_cast<void>(
            co_await as_result(with_timeout(await_remaining_hosts(head), host_patience)));
    const std::string state = co_await describe_progress(head);
    co_await head.shutdown();
    const int status = *std::get<1>(*raced);
    if (status == job_result::timed_out) {
        const std::string report = fmt::format("sideband: the start timed out after {}: {}\n",
                                               format_duration(limit), state);
        co_await print(loop, STDERR_FILENO, report);
    }
    if (status == 128 + SIGTERM && chosen.takes_checkpoints()) {
        co_await complain(loop,
                          "sideband: the job was ended before it had begun, so nothing is lost\n");
        co_return cr::preempted_status;
    }
    co_return status;
}

}  // namespace sideband::command
