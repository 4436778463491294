#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/name.hpp>

#include "support/dice.hpp"

namespace simulation {

/// One step of one rank. A step is the unit of restart, so a point may come before any.
struct step {
    enum class kind : std::uint8_t {
        send,
        receive,  ///< From `peer`, which may be `any_rank`.
        nap,      ///< For `amount` microseconds.
        print,
        count,    ///< Adds 1 to its own counter, which must then be `amount`.
        observe,  ///< Follows a watch until the counter of `peer` has reached `amount`.
        fence,    ///< Puts card number `amount` first.
        recall,   ///< Reads that card of `peer`.
        barrier,
        broadcast,  ///< From `peer`.
        allgather,
        gate,
        checkpoint,
        farewell,  ///< Hears of one more departure.
    };

    kind what = kind::nap;
    int peer = 0;
    std::uint32_t tag = 0;
    std::size_t size = 0;
    std::int64_t amount = 0;
    std::size_t manner = 0;    ///< Chooses among the calls that would do.
    std::vector<int> members;  ///< Of a collective; empty for the whole job.
    bool has_point = false;
};

std::string to_string(const step& shown);

/// Tags whose receives are posted in set-up, for each peer, and so stand through every point.
inline constexpr std::uint32_t inbox_tag = 3;
inline constexpr std::uint32_t posted_tag = 4;

/// What a job does. The ranks' steps come from one order of them all, in which each receive follows
/// its send directly, so the job can always finish however little is buffered.
struct script {
    explicit script(test::dice& dice);

    [[nodiscard]] int size() const noexcept { return static_cast<int>(steps.size()); }
    [[nodiscard]] std::size_t total_steps() const noexcept;

    /// All that the rank prints in a run that nothing disturbs.
    [[nodiscard]] std::string output_of(int rank) const;

    std::vector<std::vector<step>> steps;  ///< By rank.
    std::size_t largest_message = 0;
    bool takes_checkpoints;

    /// If so, ranks outlive failures, and wait only for what notices a death.
    bool keeps_going;

    /// If so, one rank prints far more than may be buffered.
    bool is_verbose;

    /// If so, it uses `inbox_tag` and `posted_tag`.
    bool has_standing_receives;
};

/// What a rank prints in its set-up.
inline constexpr std::string_view greeting = "ready\n";

/// Letters that depend on all of the numbers.
std::string_view text_for(std::size_t size, int first, int second, std::int64_t third);

/// What that step of that rank prints.
std::string line_for(int rank, std::size_t index, const step& printing);

}  // namespace simulation

template <>
struct fmt::formatter<simulation::step> : sideband::detail::text_formatter<simulation::step> {};
