#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "protocol.hpp"

namespace sideband::cr {

/// Decides which parked ranks must run on so that the others can reach their points. It does no
/// I/O.
///
/// Each report of a blocked rank is good for one decision, and only against ranks that had parked
/// before it was asked for: what those had sent was there by then.
class parking {
public:
    using moment = std::uint64_t;

    struct release {
        int rank;
        std::uint64_t stride;

        friend bool operator==(const release&, const release&) = default;
    };

    explicit parking(int size) : ranks_(static_cast<std::size_t>(size)), unsettled_(size) {}

    [[nodiscard]] moment now() const noexcept { return now_; }

    void on_parked(int rank, const standing& report);
    void on_finished(int rank);

    /// Those that it gives count as running again.
    std::vector<release> on_blocked(int rank, const standing& report, moment asked_at);

    /// A wildcard receive most likely waits for an answer. So once no rank is running, this gives
    /// the parked ones, to be asked whose messages they have; and `end_survey` takes the answers.
    std::optional<std::vector<int>> begin_survey(int rank, const standing& report, moment asked_at);
    std::vector<release> end_survey(const std::map<int, std::vector<int>>& senders);

    /// The ranks in `checkpoint()`, once letting them run on has long made no rank stir: the others
    /// need what they would do after it.
    [[nodiscard]] std::vector<int> askers_in_the_way() const;

    /// How many have neither parked nor finished.
    [[nodiscard]] int unsettled() const noexcept { return unsettled_; }

    /// Those of them that have neither parked once nor wait for another rank. Failing that, those
    /// that wait; and failing that, all.
    [[nodiscard]] std::vector<int> stragglers() const;

    /// Those that had parked, and have been let run on.
    [[nodiscard]] std::vector<int> released() const;

private:
    enum class stage : std::uint8_t { running, blocked, parked, finished };

    struct record {
        stage at = stage::running;
        std::uint64_t points = 0;
        moment parked_at = 0;
        bool is_stuck = false;  ///< Let run on, it parked again at the same point.
        bool is_guess = false;
        bool is_inert = false;
        bool is_asking = false;
        int inert_reports = 0;  ///< In a row, since `stirred_at_` was `inert_since`.
        moment inert_since = 0;

        // Since it last passed a point:
        int reports = 0;
        int releases_for_it = 0;

        void forget_waits() noexcept { reports = releases_for_it = 0; }
    };

    struct survey {
        int waiter;
        moment began_at;
    };

    record& of(int rank) { return ranks_.at(static_cast<std::size_t>(rank)); }
    [[nodiscard]] bool is_in(int rank, stage sought) const noexcept;
    [[nodiscard]] bool is_quiet() const noexcept { return blocked_ == unsettled_; }
    template <class Test>
    [[nodiscard]] std::vector<int> select(Test holds) const;
    [[nodiscard]] std::vector<int> in_stage(stage sought) const;
    void move(record& moved, stage to) noexcept;

    /// Of the parked ranks that are not stuck, since those wait for others in their turn.
    std::uint64_t fewest_points();
    std::vector<int> parked_with_at_most(std::uint64_t points);
    release release_for(const record& waiter, int rank, std::uint64_t least_stride = 1);

    std::vector<record> ranks_;
    int unsettled_;
    int blocked_ = 0;
    moment now_ = 0;
    moment stirred_at_ = 0;  ///< When a rank last parked at a new point.
    std::optional<survey> survey_;
};

}  // namespace sideband::cr
