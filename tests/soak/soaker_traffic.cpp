#include <array>
#include <cerrno>
#include <vector>

#include "soaker.hpp"

namespace scenario {
namespace {

namespace reg = sb::registry;

constexpr sb::tag letter{1};

/// No part of it is where it would be in another.
std::string filling(int seed, std::size_t size) {
    std::string bytes(size, static_cast<char>('a' + (seed % 26)));
    for (std::size_t at = 0; at < size; at += 251) bytes[at] = static_cast<char>(seed + (at / 251));
    return bytes;
}

std::string letter_for(int step, int from, int to) {
    constexpr std::array<std::size_t, 11> sizes{0,    1,      8,      100,     900,      4096,
                                                9000, 65'536, 70'001, 300'000, 1'200'000};
    const int seed = step + (3 * from) + (7 * to);
    return filling(seed, sizes.at(seed % sizes.size()));
}

sb::task<> read_letters(sb::node& self, int step) {
    for (int from = 0; from < self.size(); ++from) {
        const sb::message got = co_await self.recv(self.peer(from), letter);
        expect(got.text() == letter_for(step, from, self.rank()));
    }
}

sb::task<> swap_letters(sb::node& self, int step) {
    std::vector<sb::send_request> sends;
    sends.reserve(self.size());
    for (int to = 0; to < self.size(); ++to) {
        sb::buffer bytes(sb::to_bytes(letter_for(step, self.rank(), to)));
        sends.push_back(self.post_send(self.peer(to), letter, std::move(bytes)));
    }
    // Side by side, or a send that has failed would go unseen while its addressee waits.
    co_await sb::when_all(sb::when_all(sends), read_letters(self, step));
}

/// Large enough that the head shares the results as files.
sb::task<> gather(sb::node& self, int round) {
    constexpr std::size_t size = 9000;
    const std::string own = filling(round + self.rank(), size);
    const std::vector<sb::shared_bytes> all = co_await self.allgather(own);
    self.modex().put("card", own);
    co_await self.fence();
    for (int rank = 0; rank < self.size(); ++rank) {
        const sb::shared_bytes card = co_await self.modex().get(self.peer(rank), "card");
        expect(card.text() == filling(round + rank, size) && card.text() == all.at(rank).text());
    }
    // So that nobody's next card is in a fence that another has yet to read.
    co_await self.barrier();
}

sb::task<> use_registry(sb::node& self, int round) {
    const reg::segment shared = self.registry().job_segment();
    const std::string box = fmt::format("round {} of {}", round, self.rank());
    const reg::query own = reg::query::exactly(box);
    reg::watch news = co_await shared.watch(own);
    co_await shared.put(box, "key", round);
    co_await shared.erase(own);
    for (int events = 0; events < 2; ++events) {
        const reg::event change = co_await news.next();
        expect(change.entry.value.as<int>() == round);
    }
}

}  // namespace

sb::task<> exchange(sb::node& self, int round) {
    constexpr int steps = 3;
    for (int step = 0; step < steps; ++step) {
        co_await self.cr().quiesce_point();
        co_await swap_letters(self, (round * steps) + step);
    }
    co_await gather(self, round);
    co_await use_registry(self, round);
}

sb::task<> meet_children(sb::node& self, int round) {
    const sb::program own = sb::program(program_invocation_name, "child").set_count(3);
    const sb::job children = co_await self.launcher().launch(own);
    for (int rank = 0; rank < children.size(); ++rank) {
        const std::string sent = letter_for(round, 0, rank);
        co_await self.send(children.rank(rank), letter, sent);
        const sb::message echo = co_await self.recv(children.rank(rank), letter);
        const sb::shared_bytes card = co_await self.modex().get(children.rank(rank), "card");
        expect(echo.text() == sent && !card.text().empty());
    }
    const sb::job_result outcome = co_await children.wait();
    expect_text(outcome.message, "");
}

sb::task<> meet_parent(sb::node& self, sb::name parent) {
    co_await gather(self, 0);
    const sb::message got = co_await self.recv(parent, letter);
    co_await self.send(parent, letter, got.text());
    fmt::print("a child's line\n");
}

}  // namespace scenario
