#include <algorithm>
#include <array>
#include <csignal>

#include "launch/job_ledger.hpp"
#include "support/catch.hpp"

namespace {

using sideband::rank_event;
using sideband::launch::job_ledger;

constexpr int ranks = 3;
constexpr int culprit = 2;

job_ledger running_job() {
    job_ledger ledger(ranks, "host");
    for (int rank = 0; rank < ranks; ++rank) {
        ledger.record({rank, rank_event::kind::started, 100 + rank});
        ledger.at(rank).contact.emplace();
    }
    return ledger;
}

}  // namespace

TEST_CASE("the culprit is blamed in whatever order the head hears of a failure") {
    const auto ending = GENERATE(rank_event{culprit, rank_event::kind::signalled, SIGKILL},
                                 rank_event{culprit, rank_event::kind::exited, 3});
    // Each rank appears twice: when its link ends, and then when its process does.
    std::array order{0, 0, 1, 1, 2, 2};
    do {
        job_ledger ledger = running_job();
        std::array<bool, ranks> has_left{};
        for (const int rank : order) {
            if (!std::exchange(has_left[rank], true)) {
                if (rank != culprit) ledger.record_plea(rank, rank + 1);
                ledger.record_departure(rank, "has gone");
            } else {
                ledger.record(rank == culprit ? ending
                                              : rank_event{rank, rank_event::kind::exited, 1});
            }
            CHECK(ledger.culprit(true).value_or(culprit) == culprit);
        }
        CHECK(ledger.culprit(true) == culprit);
    } while (std::next_permutation(order.begin(), order.end()));
}

TEST_CASE("a rank that is killed is blamed at once, even if another had just left") {
    job_ledger ledger = running_job();
    ledger.record_departure(0, "has left");
    ledger.record({culprit, rank_event::kind::signalled, SIGSEGV});
    CHECK(ledger.culprit(true) == culprit);
}
