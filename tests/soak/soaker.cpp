// Usage:  soaker rank     as each rank of a job, which does a round for each byte of its input
//         soaker once     the same, for one round and with no input
//         soaker tool     beside such a job

#include "soaker.hpp"

#include <cstdio>
#include <vector>

#include <unistd.h>

namespace scenario {
namespace {

namespace reg = sb::registry;

constexpr sb::tag order{2};

/// A rank that has a job of its own running cannot be checkpointed, so rounds are of two kinds.
constexpr std::string_view with_jobs = "j";

/// The end of the input travels as an empty order.
sb::task<> pass_on_orders(sb::node& self) {
    auto input = sb::io::file::borrow(self.loop().backend(), STDIN_FILENO, sb::io::interest::read);
    for (std::size_t size = 1; size != 0;) {
        std::byte next{};
        const sb::io::status got = co_await sb::io::retry(
            input.number(), sb::io::interest::read, [&] { return input.try_read({&next, 1}); });
        size = got.value;
        for (int rank = 0; rank < self.size(); ++rank)
            co_await self.send(self.peer(rank), order, sb::bytes_view(&next, size));
    }
}

/// As `lines_of` in workload.py.
void print_lines(int rank, int round) {
    for (const int length : {0, 10, 500, 5000}) {
        const std::string filler(length + (round % 7), static_cast<char>('a' + (round % 26)));
        fmt::print("{} {} {}\n", rank, round, filler);
    }
    expect(std::fflush(stdout) == 0);
}

/// Every rank counts each round, and its watch must show every count.
sb::task<> count_round(sb::node& self, reg::watch& counts, int round) {
    const reg::segment shared = self.registry().job_segment();
    co_await shared.add("rounds", "count", 1);
    co_await self.barrier();
    for (int rank = 0; rank < self.size(); ++rank) {
        const reg::event change = co_await counts.next();
        expect(change.entry.value.as<int>() == (round * self.size()) + rank + 1);
    }
}

sb::task<> work_on_orders(sb::node& self) {
    int round = 0;
    std::vector<int> state(50'000);
    self.cr().protect("round", round);
    self.cr().protect("state", state);
    const reg::segment shared = self.registry().job_segment();
    const reg::query rounds = reg::query::exactly("rounds");
    reg::watch counts = co_await shared.watch(rounds);
    co_await self.cr().resume_point();
    sb::scope aside(self.loop());
    if (self.rank() == 0) aside.spawn(pass_on_orders(self));
    for (;; ++round) {
        const sb::message next = co_await self.cr().quiesce_point(self.recv(self.peer(0), order));
        if (next.size() == 0) break;
        if (next.text() == with_jobs && round / 2 % self.size() == self.rank()) {
            co_await sb::when_all(exchange(self, round), run_jobs(self.launcher()),
                                  meet_children(self, round));
        } else {
            co_await exchange(self, round);
        }
        co_await count_round(self, counts, round);
        print_lines(self.rank(), round);
    }
    co_await aside.join();
}

sb::task<> play_rank(sb::node& self, std::string_view role) {
    if (const auto parent = self.parent()) co_return co_await meet_parent(self, *parent);
    if (role == "rank") co_return co_await work_on_orders(self);
    co_await exchange(self, 0);
    print_lines(self.rank(), 0);
}

sb::task<> play_tool(sb::io::loop& loop) {
    sb::launcher launcher(loop, sb::launch::session::list(loop).at(0));
    co_await run_jobs(launcher);
    co_await die_untidily(launcher);
}

}  // namespace
}  // namespace scenario

int main(int count, char** arguments) try {
    const std::string_view role = count > 1 ? arguments[1] : "";
    if (role != "tool") return sideband::run(scenario::play_rank, role);
    sideband::io::loop loop;
    loop.run(scenario::play_tool(loop));
} catch (const std::exception& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    return 1;
}
