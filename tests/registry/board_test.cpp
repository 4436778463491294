#include "registry/board.hpp"

#include <deque>

#include <sideband/core/combine.hpp>

#include "support/scratch.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using sb::registry::board;

constexpr sb::duration spin = 50ms;

sb::task<> attend(board& at, int& met) {
    const sb::registry::arrive_request barrier{.number = 1};
    const auto brought = co_await at.meet(barrier);
    met += brought ? 1 : 0;
}

/// How many meet on the board, if the last of them comes late or never.
sb::task<> count_met(sb::io::loop& loop, std::string path, int size, bool last_comes, int& met) {
    std::deque<board> boards;
    sb::scope ranks(loop);
    for (int rank = 0; rank < size; ++rank) boards.emplace_back(loop, path, rank, size);
    for (int rank = 1; rank < size; ++rank) ranks.spawn(attend(boards[rank], met));
    co_await sb::sleep_for(3 * spin);
    if (last_comes) ranks.spawn(attend(boards[0], met));
    co_await ranks.join();
}

TEST_CASE("a large job waits on its board through a gap that a small one would give up at") {
    const scratch here;
    sb::settings chosen;
    chosen.spin = spin;
    sb::io::loop loop(chosen);
    int met = 0;
    run(loop, count_met(loop, here.path + "/small", 4, false, met));
    CHECK(met == 0);
    run(loop, count_met(loop, here.path + "/large", board::max_ranks, true, met));
    CHECK(met == board::max_ranks);
}

}  // namespace
}  // namespace test
