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

sb::task<> meet_with_a_straggler(sb::io::loop& loop, std::string path, int& met) {
    constexpr int size = board::max_ranks;
    std::deque<board> boards;
    sb::scope ranks(loop);
    for (int rank = 0; rank < size; ++rank) boards.emplace_back(loop, path, rank, size);
    for (int rank = 1; rank < size; ++rank) ranks.spawn(attend(boards[rank], met));
    co_await sb::sleep_for(3 * spin);
    ranks.spawn(attend(boards[0], met));
    co_await ranks.join();
}

TEST_CASE("a large job waits on its board through a gap of several spins") {
    const scratch here;
    sb::settings chosen;
    chosen.spin = spin;
    sb::io::loop loop(chosen);
    int met = 0;
    run(loop, meet_with_a_straggler(loop, here.path + "/board", met));
    CHECK(met == board::max_ranks);
}

}  // namespace
}  // namespace test
