// The ranks that neighbours_test.py runs.
#include <csignal>
#include <cstdio>
#include <fstream>
#include <random>
#include <vector>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "launch/scenario.hpp"

namespace {

using namespace scenario;

constexpr sb::tag data{1};

bool has_rings() {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        if (line.find("sideband-rings") != std::string::npos) return true;
    }
    return false;
}

/// Passes a count back and forth, after pauses that fall on both sides of the moment of sleep.
sb::task<> volley(sb::node& self, int rounds, sb::duration longest_pause) {
    const sb::name other = self.peer(1 - self.rank());
    std::minstd_rand random(self.rank() + 1);
    for (int round = 0; round < rounds; ++round) {
        const sb::time_point until = self.loop().now() + (longest_pause * (random() % 100) / 100);
        while (self.loop().now() < until) {
        }
        if (self.rank() == 0) co_await self.send(other, data, sb::pack(round));
        const sb::message got = co_await self.recv(other, data);
        expect(sb::unpack<int>(got) == round);
        if (self.rank() == 1) co_await self.send(other, data, sb::pack(round));
    }
    expect(has_rings());
}

sb::task<> say_pid_and_wait(sb::node& self) {
    fmt::print("{}\n", ::getpid());
    expect(std::fflush(stdout) == 0);
    co_await self.recv(sb::any_peer, sb::tag{2});
}

/// Rank 1 is killed inside a copy into the ring, by a page of its message that is not there.
sb::task<> die_while_writing(sb::node& self, std::size_t size) {
    co_await volley(self, 50, {});
    if (self.rank() == 0) {
        sb::buffer room(size);
        const auto got = co_await sb::as_result(self.recv_into(self.peer(1), data, room.bytes()));
        expect_error(got, sb::errc::peer_lost);
        expect(!self.try_recv(sb::any_peer, sb::any_tag));
        fmt::print("survived\n");
        co_return;
    }
    auto* const bytes = static_cast<std::byte*>(
        ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    expect(::mprotect(bytes + (size / 2), size / 2, PROT_NONE) == 0);
    expect(std::signal(SIGSEGV, [](int) { ::kill(::getpid(), SIGKILL); }) != SIG_ERR);
    co_await self.send(self.peer(0), data, sb::bytes_view(bytes, size));
}

sb::task<> all_to_all(sb::node& self, int rounds, std::size_t size) {
    sb::buffer bytes(size);
    for (int round = 0; round < rounds; ++round) {
        for (int step = 1; step < self.size(); ++step)
            co_await self.enqueue(self.peer((self.rank() + step) % self.size()), data, bytes);
        for (int step = 1; step < self.size(); ++step) {
            const sb::envelope got = co_await self.recv_into(
                self.peer((self.rank() + self.size() - step) % self.size()), data, bytes.bytes());
            expect(got.size == size);
        }
    }
    co_await self.barrier();
}

sb::task<> play(sb::node& self, std::vector<std::string> words) {
    const auto number = [&](std::size_t index) { return std::stoi(words.at(index)); };
    if (words.at(0) == "volley") {
        // As a program with file capabilities is: no process of its user may look into it.
        expect(::prctl(PR_SET_DUMPABLE, 0) == 0);
        co_await volley(self, number(1), std::chrono::microseconds(number(2)));
    } else if (words.at(0) == "idle") {
        co_await volley(self, 50, {});
        co_await all_to_all(self, 4, std::size_t{1} << 20U);
        co_await say_pid_and_wait(self);
    } else if (words.at(0) == "die_while_writing") {
        co_await die_while_writing(self, number(1));
    } else {
        co_await all_to_all(self, number(1), number(2));
        co_await say_pid_and_wait(self);
    }
}

}  // namespace

int main(int argc, char** argv) {
    return sb::run(play, std::vector<std::string>(argv + 1, argv + argc));
}
