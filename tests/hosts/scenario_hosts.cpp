// Usage:  scenario NAME                  as each rank of a job
//         scenario NAME RANK SIZE        the same, joined by an all-gather through files

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

#include <unistd.h>

#include "launch/scenario.hpp"

namespace scenario {
namespace {

namespace fs = std::filesystem;

constexpr sb::tag data{1};

void say(std::string_view line) {
    fmt::print("{}\n", line);
    expect(std::fflush(stdout) == 0);
}

/// Stands for computing: the loop does not run meanwhile.
void block_until_exists(const fs::path& path) {
    while (!fs::exists(path)) std::this_thread::sleep_for(1ms);
}

void create(const fs::path& path, std::string_view contents = "") {
    const fs::path draft = fmt::format("draft-{}", ::getpid());
    std::ofstream(draft) << contents;
    fs::rename(draft, path);
}

std::string repeated(std::string_view word, std::size_t size) {
    std::string text;
    while (text.size() < size) text += word;
    return text;
}

/// Every way that bytes travel, each with a word of its own for a wiretap to look for.
sb::task<> everything(sb::node& self) {
    const std::string letter = repeated("message-canary ", 300'000);
    const std::string card = repeated("modex-canary ", 20'000);
    self.modex().put("card", card);
    co_await self.fence();
    std::vector<sb::send_request> sends;
    sends.reserve(self.size());
    for (int rank = 0; rank < self.size(); ++rank)
        sends.push_back(self.post_send(self.peer(rank), data, letter));
    for (int rank = 0; rank < self.size(); ++rank) {
        const sb::message got = co_await self.recv(self.peer(rank), data);
        expect(sb::to_text(got.bytes()) == letter);
        const auto theirs = co_await self.modex().get(self.peer(rank), "card");
        expect(theirs.text() == card);
    }
    co_await sb::when_all(sends);

    auto shared = self.registry().segment("shared");
    co_await shared.add(sb::registry::tokens(), "registry-canary", 1);
    const std::string own = std::to_string(self.rank());
    const auto all = co_await self.allgather(own);
    for (int rank = 0; rank < self.size(); ++rank)
        expect_text(all.at(rank).text(), std::to_string(rank));
    const auto count = co_await shared.get(sb::registry::tokens(), "registry-canary");
    expect(count && count->as<std::int64_t>() == self.size());
    say(fmt::format("output-canary {} of {}", self.rank(), self.size()));
}

/// Keeps two ranks busy enough for any faster transport to be chosen.
sb::task<> busy_pair(sb::node& self) {
    const sb::name other = self.peer(1 - self.rank());
    const std::string block(4096, 'x');
    for (int round = 0; round < 2000; ++round) {
        co_await self.send(other, data, block);
        co_await self.recv(other, data);
    }
    say(std::to_string(::getpid()));
    co_await sb::sleep_for(10min);
}

sb::task<> count_out(sb::node& self, sb::name other) {
    for (int number = 0; number < 600'000; ++number) {
        co_await self.send(other, data, sb::pack(number));
        co_await sb::sleep_for(1ms);
    }
}

/// Two ranks count to each other until that fails. Each says where it listens once it has begun.
sb::task<> counting(sb::node& self) {
    const sb::name other = self.peer(1 - self.rank());
    const auto count_in = [&]() -> sb::task<> {
        for (int due = 0;; ++due) {
            const sb::message got = co_await self.recv(other, data);
            expect(sb::unpack<int>(got) == due);
            if (due == 10) say(to_string(self.contact()));
        }
    };
    const auto [sent, received] =
        co_await sb::when_all(sb::as_result(count_out(self, other)), sb::as_result(count_in()));
    expect_error(sent, sb::errc::peer_lost, to_string(other));
    expect_error(received, sb::errc::peer_lost, to_string(other));
    // Neither may learn of the loss from the other's exit.
    create(fmt::format("lost-{}", self.rank()));
    block_until_exists(fmt::format("lost-{}", other.rank));
    say("lost");
}

/// All wait for rank 1, and report how that ends. The rest must then still work together.
sb::task<> outlive_second(sb::node& self) {
    const sb::name victim = self.peer(1);
    if (self.rank() == 0) co_await self.send(victim, data, "");
    co_await self.barrier();
    say(std::to_string(::getpid()));
    if (self.id() == victim) co_await self.recv(self.peer(2), data);
    const auto heard = co_await sb::as_result(self.recv(victim, data));
    expect_error(heard, sb::errc::peer_lost, to_string(victim));
    const auto met = co_await sb::as_result(self.barrier());
    expect_error(met, sb::errc::peer_lost, to_string(victim));
    if (self.rank() != 0) co_await self.send(self.peer(0), data, "");
    for (int rank = 2; self.rank() == 0 && rank < self.size(); ++rank)
        co_await self.recv(self.peer(rank), data);
    say(heard.error().what());
}

/// Rank 0 computes until the file "go" exists, while the others need the head.
sb::task<> first_computes(sb::node& self) {
    if (self.rank() == 0) {
        block_until_exists("go");
    } else {
        auto shared = self.registry().segment("shared");
        co_await shared.add(sb::registry::tokens(), "count", 1);
        say("served");
    }
    co_await everything(self);
}

sb::task<> first_leaves(sb::node& self) {
    if (self.rank() == 0) co_return;
    const auto heard = co_await sb::as_result(self.recv(self.peer(0), data));
    expect_error(heard, sb::errc::peer_lost, "has left");
    auto shared = self.registry().segment("shared");
    co_await shared.add(sb::registry::tokens(), "count", 1);
    say("served");
}

/// Rank 0 idles. Rank 1 waits for it in a receive, and the rest in a barrier.
sb::task<> wait_for_first(sb::node& self) {
    co_await self.barrier();
    say(std::to_string(::getpid()));
    if (self.rank() == 0) co_await sb::sleep_for(10min);
    if (self.rank() == 1) co_await self.recv(self.peer(0), data);
    co_await self.barrier();
}

sb::task<> needs_launcher(sb::node& self) { co_await self.launcher().jobs(); }

sb::task<> as_rank(sb::node& self, std::string_view name) {
    const std::map<std::string_view, sb::task<> (*)(sb::node&)> scenarios{
        {"everything", everything},
        {"busy_pair", busy_pair},
        {"counting", counting},
        {"outlive_second", outlive_second},
        {"first_computes", first_computes},
        {"first_leaves", first_leaves},
        {"wait_for_first", wait_for_first},
        {"needs_launcher", needs_launcher}};
    return scenarios.at(name)(self);
}

sb::rendezvous through_files(int rank, int size) {
    return {rank, size, [=, round = 0](sb::bytes_view mine, sb::writable_bytes all) mutable {
                create(fmt::format("gather-{}-{}", ++round, rank), sb::to_text(mine));
                for (int other = 0; other < size; ++other) {
                    const std::string path = fmt::format("gather-{}-{}", round, other);
                    block_until_exists(path);
                    expect(fs::file_size(path) == mine.size());
                    std::ifstream(path).read(reinterpret_cast<char*>(&all[other * mine.size()]),
                                             std::ssize(mine));
                }
            }};
}

}  // namespace
}  // namespace scenario

int main(int count, char** arguments) {
    if (count == 2) return sideband::run(scenario::as_rank, arguments[1]);
    scenario::expect(count == 4);
    return sideband::run(scenario::through_files(std::stoi(arguments[2]), std::stoi(arguments[3])),
                         scenario::as_rank, arguments[1]);
}
