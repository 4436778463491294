#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <sideband/sideband.hpp>

#include "io/simulated/process.hpp"
#include "script.hpp"
#include "tally.hpp"

namespace simulation {

namespace sb = sideband;
namespace simulated = sb::io::simulated;

inline constexpr std::size_t receive_budget = std::size_t{64} << 10U;
inline constexpr auto snapshot_directory = "/data/job/snapshots";
inline constexpr auto output_directory = "/results/job/output";

/// The most that the faults so far may excuse.
enum class harm : std::uint8_t { none, failed_checkpoints, failed_job };

/// What is known of one run of the job.
struct run_record {
    bool has_faults = false;
    harm excused = harm::none;
    std::optional<int> relay;  ///< A host that has a daemon and no ranks.
    int hosts = 0;             ///< Counting the launcher's.
    bool has_started = false;
    bool has_broken_link = false;
    bool may_overdraw = false;  ///< A checkpoint may have been wanted, or one was restored.
    bool has_succeeded = false;
    int ranks_resumed = 0;
    std::size_t steps_taken = 0;
    std::vector<std::string> printed;  ///< By rank, as is the next.
    std::vector<std::size_t> forwarded;

    void excuse(harm done) noexcept { excused = std::max(excused, done); }
};

/// What all the processes of one seed share, unknown to the product.
class stage {
public:
    stage(std::uint64_t seed, tally& counts);

    /// The first failure is the seed's, and ends it.
    template <class... Args>
    void require(bool holds, std::string_view check, fmt::format_string<Args...> detail,
                 Args&&... args) {
        if (holds || failure) return;
        failure = fmt::format("{}: {}", check, fmt::format(detail, std::forward<Args>(args)...));
    }

    void note(event which, std::uint64_t times = 1) { counts_->add(which, times); }

    /// Adds a line to the world's log.
    void narrate(std::string_view what);

    test::dice dice;
    const simulation::script script;
    run_record run;
    sb::cr::snapshot_number promised = 0;         ///< The newest that was reported to be durable.
    sb::cr::snapshot_number damaged = 0;          ///< One that was spoilt on purpose.
    std::vector<sb::cr::snapshot_number> stored;  ///< As of the last audit.
    std::optional<std::string> failure;
    simulated::world world;

private:
    tally* counts_;
};

/// Gives up on `attempt()` and begins again, ever more patiently.
template <class Attempt>
auto impatiently(stage& on, Attempt attempt, event noted)
    -> sb::task<sb::detail::value_of<decltype(attempt())>> {
    for (sb::duration limit = std::chrono::microseconds(1) + on.dice.microseconds(9);; limit *= 4) {
        auto outcome = co_await sb::as_result(sb::with_timeout(attempt(), limit));
        if (outcome.code() == sb::errc::timed_out) {
            on.note(noted);
        } else if constexpr (std::is_same_v<decltype(outcome), sb::result<>>) {
            co_return outcome.throw_if_failed();
        } else {
            co_return std::move(*outcome);
        }
    }
}

// The programs.

int be_launcher(stage& on, simulated::process& self);
int be_rank(stage& on, simulated::process& self);

/// Checks the snapshots, while no job runs.
int be_auditor(stage& on, simulated::process& self);

}  // namespace simulation
