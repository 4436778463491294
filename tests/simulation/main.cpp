// Usage:  simulate FIRST COUNT
//
// Runs those seeds, and stops at the tenth that fails. One seed alone also prints its story, with
// as much of the product's log as SIDEBAND_LOG asks for.

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <stdexcept>

#include <fmt/format.h>
#include <sys/time.h>
#include <unistd.h>

#include <sideband/core/text.hpp>

#include "trial.hpp"

namespace {

using namespace simulation;

constexpr std::uint64_t replay_interval = 32;
constexpr std::uint64_t seeds_to_see_all = 2000;
constexpr int most_failures = 10;

/// Made beforehand, for a signal handler.
std::array<char, 256> last_words;

void say_last_words() noexcept {
    const std::string_view words = last_words.data();
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, words.data(), words.size());
}

void name_the_seed_on_a_crash() {
    static std::array<char, 1 << 16> spare_stack;
    const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
    ::sigaltstack(&stack, nullptr);
    struct sigaction action{};
    action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    action.sa_handler = [](int number) {
        say_last_words();
        static_cast<void>(std::raise(number));
    };
    for (const int each : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGPROF})
        ::sigaction(each, &action, nullptr);
}

std::string replay_advice(std::uint64_t seed) {
    return fmt::format("  Replay it: ./dev simulate {} 1\n", seed);
}

verdict run_seed(std::uint64_t seed, tally& counts, const std::string& log_levels) {
    last_words = {};
    fmt::format_to(last_words.data(), "seed {} crashed, or would not stop computing\n{}", seed,
                   replay_advice(seed));
    const itimerval cpu_limit{.it_value = {.tv_sec = 120}};
    ::setitimer(ITIMER_PROF, &cpu_limit, nullptr);

    verdict found = run_trial(seed, counts, log_levels);
    if (found.failure || seed % replay_interval != 1) return found;
    tally uncounted;
    if (run_trial(seed, uncounted, log_levels).digest == found.digest) {
        counts.add(event::replay);
    } else {
        found.failure = "exact replay: a second run went another way";
    }
    return found;
}

/// False if something never happened that should have.
bool report(const tally& counts, std::uint64_t seeds) {
    bool is_complete = true;
    for (std::size_t i = 0; i < event_names.size(); ++i) {
        const bool is_missing = counts.counts.at(i) == 0 && seeds >= seeds_to_see_all;
        fmt::print("{:>10}  {}{}\n", counts.counts.at(i), event_names.at(i),
                   is_missing ? ": FAILED, since there must be some" : "");
        is_complete = is_complete && !is_missing;
    }
    return is_complete;
}

bool run_seeds(std::uint64_t first, std::uint64_t count) {
    const char* const asked = std::getenv("SIDEBAND_LOG");
    const std::string log_levels = count == 1 && asked != nullptr ? asked : "warn";
    tally counts;
    int failures = 0;
    std::uint64_t done = 0;
    std::uint64_t digest = 0;
    for (; done < count && failures < most_failures; ++done) {
        const std::uint64_t seed = first + done;
        const verdict found = run_seed(seed, counts, log_levels);
        digest += found.digest;
        if (count == 1) fmt::print("{}", found.log);
        if (!found.failure) continue;
        ++failures;
        fmt::print("seed {} failed {}\n{}", seed, *found.failure, replay_advice(seed));
        static_cast<void>(std::fflush(stdout));
    }
    const bool is_complete = count == 1 || report(counts, done);
    fmt::print("{} seeds from {}: {} failed, in {:.1f} s of CPU time, with digest {:016x}\n", done,
               first, failures, static_cast<double>(std::clock()) / CLOCKS_PER_SEC, digest);
    return failures == 0 && is_complete;
}

std::uint64_t number_from(std::string_view word) {
    const auto number = sideband::detail::parse_number<std::uint64_t>(word);
    if (number.value_or(0) == 0)
        throw std::runtime_error(fmt::format("'{}' is not a number from 1 up", word));
    return *number;
}

}  // namespace

/// AddressSanitizer calls this before it ends the process.
extern "C" void __asan_on_error() { say_last_words(); }  // NOLINT(readability-identifier-naming)

int main(int count, char** arguments) try {
    if (count != 3) throw std::runtime_error("give the first seed and the count of seeds");
    name_the_seed_on_a_crash();
    return run_seeds(number_from(arguments[1]), number_from(arguments[2])) ? 0 : 1;
} catch (const std::exception& failure) {
    static_cast<void>(std::fputs(fmt::format("simulate: {}\n", failure.what()).c_str(), stderr));
    say_last_words();
    return 2;
}
