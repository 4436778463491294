// The ranks of checkpoints.py. Rank 0 prints lines of "NAME SECONDS":
//
//     bench-checkpoints state BYTES COUNT    takes COUNT checkpoints, or in a restart checks one
//     bench-checkpoints pauses BYTES COUNT   the same, but gives how long the ranks stood still
//     bench-checkpoints idle                 passes points with no checkpoint wanted

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

using namespace std::chrono_literals;
using stopwatch = std::chrono::steady_clock;

double seconds_since(stopwatch::time_point start) {
    return std::chrono::duration<double>(stopwatch::now() - start).count();
}

std::uint64_t word_at(std::size_t index, int rank) {
    return (index + rank + 1) * 0x9e37'79b9'7f4a'7c15;
}

/// The longest of any rank counts.
sb::task<> report(sb::node& self, const char* what, double seconds) {
    const std::vector<sb::shared_bytes> all = co_await self.allgather(sb::pack(seconds));
    for (const sb::shared_bytes& each : all)
        seconds = std::max(seconds, sb::unpack<double>(each.bytes()));
    if (self.rank() == 0) fmt::print("{} {}\n", what, seconds);
}

/// Notes the longest that the application did not get to run, until it is cancelled.
sb::task<> watch_for_pauses(double& longest) {
    for (bool goes_on = true; goes_on;) {
        const stopwatch::time_point before = stopwatch::now();
        const sb::result<> slept = co_await sb::as_result(sb::sleep_for(5ms));
        longest = std::max(longest, seconds_since(before));
        goes_on = slept.has_value();
    }
}

sb::task<> time_state(sb::node& self, std::size_t bytes, int count, bool times_pauses) {
    std::vector<std::uint64_t> words(bytes / sizeof(std::uint64_t));
    self.cr().protect("words", words);
    co_await self.barrier();
    const stopwatch::time_point start = stopwatch::now();
    const sb::cr::start how = co_await self.cr().resume_point();
    if (how == sb::cr::start::restarted) {
        co_await report(self, "restart", seconds_since(start));
        for (std::size_t i = 0; i < words.size(); ++i) {
            if (words[i] != word_at(i, self.rank())) throw std::runtime_error("the state is wrong");
        }
        co_return;
    }
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = word_at(i, self.rank());
    for (int i = 0; i < count; ++i) {
        co_await self.barrier();
        if (times_pauses) {
            double pause = 0;
            co_await sb::race(watch_for_pauses(pause), self.cr().checkpoint());
            co_await report(self, "pause", pause);
        } else {
            const sb::cr::report taken = co_await self.cr().checkpoint();
            co_await report(self, "checkpoint", std::chrono::duration<double>(taken.total).count());
        }
    }
}

sb::task<> time_idle_points(sb::node& self) {
    constexpr int points = 100'000'000;
    co_await self.cr().resume_point();
    const stopwatch::time_point start = stopwatch::now();
    for (int i = 0; i < points; ++i) co_await self.cr().quiesce_point();
    co_await report(self, "point", seconds_since(start) / points);
}

sb::task<> time_checkpoints(sb::node& self, const std::vector<std::string>& arguments) {
    if (arguments.at(0) == "idle") return time_idle_points(self);
    return time_state(self, std::stoull(arguments.at(1)), std::stoi(arguments.at(2)),
                      arguments.at(0) == "pauses");
}

}  // namespace

int main(int argc, char** argv) {
    return sb::run(time_checkpoints, std::vector<std::string>(argv + 1, argv + argc));
}
