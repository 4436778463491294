#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <set>
#include <vector>

#include <sys/socket.h>

#include "scenarios.hpp"

namespace scenario {
namespace {

constexpr sb::tag data{1};
constexpr sb::tag reply{2};

void compute_for(sb::node& self, sb::duration span) {
    for (const sb::time_point end = self.loop().now() + span; self.loop().now() < end;) {
    }
}

sb::name neighbour(sb::node& self, int offset) {
    return self.peer((self.rank() + self.size() + offset) % self.size());
}

/// Rank 0 decides where to stop, far enough ahead for the news to go round.
struct course {
    std::int64_t step = 0;
    std::int64_t last = INT64_MAX;

    void advance(const sb::node& self) {
        if (self.rank() == 0 && last == INT64_MAX && has_file("stop"))
            last = step + self.size() + 1;
        ++step;
    }

    void hear(const course& other) {
        expect(other.step == step);
        last = std::min(last, other.last);
    }
};

/// Each rank is slower than the one before. Every line of output is the next number.
template <bool UsesWildcards>
sb::task<> halo(sb::node& self) {
    course own;
    self.cr().protect("course", own);
    say("set-up");
    co_await begin(self);
    for (; own.step < own.last; own.advance(self)) {
        co_await self.cr().quiesce_point();
        const sb::tag label(own.step);
        for (const int side : {-1, 1})
            co_await self.send(neighbour(self, side), label, sb::pack(own));
        compute_for(self, self.rank() * 100us);
        for (const int side : {-1, 1}) {
            const sb::name from = UsesWildcards ? sb::any_peer : neighbour(self, side);
            const sb::message got = co_await self.recv(from, label);
            own.hear(sb::unpack<course>(got));
        }
        fmt::print("{}\n", own.step);
    }
    say("done");
}

/// A receive is posted across each point, and set-up sends the first message.
sb::task<> posted(sb::node& self) {
    course own;
    course theirs;
    const auto post = [&] {
        return self.post_recv(neighbour(self, -1), data,
                              std::as_writable_bytes(std::span(&theirs, 1)));
    };
    const auto send = [&] {
        return self.send(neighbour(self, 1), data, std::as_bytes(std::span(&own, 1)));
    };
    self.cr().protect("course", own);
    sb::recv_request next = post();
    co_await send();
    co_await begin(self);
    for (;;) {
        co_await self.cr().quiesce_point();
        co_await next;
        own.hear(theirs);
        own.advance(self);
        if (own.step >= own.last) break;
        next = post();
        co_await send();
    }
}

sb::task<> collectives(sb::node& self) {
    course own;
    self.cr().protect("course", own);
    co_await begin(self);
    for (; own.step < own.last; own.advance(self)) {
        co_await self.cr().quiesce_point();
        compute_for(self, self.rank() * 100us);
        const std::vector<sb::shared_bytes> all = co_await self.allgather(sb::pack(own));
        for (const sb::shared_bytes& each : all) own.hear(sb::unpack<course>(each));
    }
}

/// Tasks are numbers, and a worker's request is its last task.
template <bool WaitsAtPoint>
sb::task<> manage(sb::node& self) {
    std::int64_t given = 0;
    std::int64_t sum = 0;
    int dismissed = 0;
    self.cr().protect("given", given);
    self.cr().protect("sum", sum);
    self.cr().protect("dismissed", dismissed);
    co_await begin(self);
    while (dismissed < self.size() - 1) {
        sb::message got;
        if constexpr (WaitsAtPoint) {
            got = co_await self.cr().quiesce_point(self.recv(sb::any_peer, sb::any_tag));
        } else {
            co_await self.cr().quiesce_point();
            got = co_await self.recv(sb::any_peer, sb::any_tag);
        }
        sum += sb::unpack<std::int64_t>(got);
        const std::int64_t next = has_file("stop") ? -1 : ++given;
        if (next < 0) ++dismissed;
        co_await self.send(got.source(), reply, sb::pack(next));
    }
    expect(sum == given * (given + 1) / 2);
}

sb::task<> work(sb::node& self) {
    std::int64_t task = 0;
    self.cr().protect("task", task);
    co_await begin(self);
    while (task >= 0) {
        co_await self.cr().quiesce_point();
        co_await self.send(self.peer(0), sb::tag(self.rank()), sb::pack(task));
        const sb::message got = co_await self.recv(sb::any_peer, reply);
        task = sb::unpack<std::int64_t>(got);
        compute_for(self, self.rank() * 100us);
    }
}

template <bool WaitsAtPoint>
sb::task<> farm(sb::node& self) {
    return self.rank() == 0 ? manage<WaitsAtPoint>(self) : work(self);
}

/// The last stage is the slowest, so every budget before it is full. An empty message is the end.
sb::task<> pipeline(sb::node& self) {
    const bool is_last = self.rank() == self.size() - 1;
    std::int64_t count = 0;
    self.cr().protect("count", count);
    sb::inbox arrivals = self.recv_persistent(neighbour(self, -1), data);
    co_await begin(self);
    for (bool goes_on = true; goes_on; ++count) {
        co_await self.cr().quiesce_point();
        const std::vector<std::int64_t> expected(1 + (count * 37 % 1000), count);
        if (self.rank() == 0) {
            goes_on = !has_file("stop");
        } else {
            const sb::message got = co_await arrivals.next();
            goes_on = got.size() != 0;
            expect(!goes_on || sb::unpack<std::vector<std::int64_t>>(got) == expected);
        }
        if (is_last) {
            compute_for(self, 50us);
            continue;
        }
        sb::buffer next = goes_on ? sb::pack(expected) : sb::buffer();
        co_await self.enqueue(neighbour(self, 1), data, std::move(next));
    }
}

/// Rank 0 has posted far more than fits, to rank 1 and to itself, and nothing is received until the
/// end.
sb::task<> flood(sb::node& self) {
    constexpr int messages = 12;
    const auto contents = [](int number) {
        return std::string((number % 3 == 0 ? 1'500'000 : 300) + number, static_cast<char>(number));
    };
    const bool is_restart = co_await begin(self);
    std::vector<sb::send_request> sends;
    for (int i = 0; i < messages && self.rank() == 0 && !is_restart; ++i) {
        for (const int to : {0, 1})
            sends.push_back(self.post_send(self.peer(to), data, sb::buffer(contents(i))));
    }
    expect(sends.empty() || !sends.back().done());
    co_await idle_until_stopped(self);
    for (int i = 0; i < messages; ++i) {
        const sb::message got = co_await self.recv(self.peer(0), data);
        expect(got.text() == contents(i));
    }
    co_await sb::when_all(sends);
    co_await self.barrier();
    expect(!self.try_recv(sb::any_peer, sb::any_tag));
}

sb::task<> take_numbers(sb::node& self, std::int64_t& count) {
    for (;; ++count) {
        const sb::message got = co_await self.recv(self.peer(0), data);
        if (got.size() == 0) co_return;
        expect(sb::unpack<std::int64_t>(got) == count);
    }
}

/// In rank 1, one task receives while another has the points.
sb::task<> side_task(sb::node& self) {
    std::int64_t count = 0;
    self.cr().protect("count", count);
    co_await begin(self);
    if (self.rank() == 1) {
        co_await sb::when_all(take_numbers(self, count), idle_until_stopped(self));
        co_return;
    }
    for (; !has_file("stop"); ++count) {
        co_await self.cr().quiesce_point();
        co_await self.send(self.peer(1), data, sb::pack(count));
        compute_for(self, 20us);
    }
    co_await self.send(self.peer(1), data, std::string_view());
}

/// Rank 1 awaits nothing but its points, and passes a great many for each message that rank 0
/// needs.
sb::task<> sparse(sb::node& self) {
    constexpr std::int64_t points_per_message = 30'000;
    std::int64_t count = 0;
    self.cr().protect("count", count);
    co_await begin(self);
    for (bool goes_on = true; goes_on;) {
        co_await self.cr().quiesce_point();
        if (self.rank() == 0) {
            const sb::message got = co_await self.recv(self.peer(1), data);
            goes_on = sb::unpack<std::int64_t>(got) != 0;
            expect(!goes_on || sb::unpack<std::int64_t>(got) == ++count * points_per_message);
        } else if (++count % points_per_message == 0) {
            goes_on = !has_file("stop");
            co_await self.send(self.peer(0), data, sb::pack(goes_on ? count : 0));
        }
    }
}

std::set<int> open_sockets() {
    std::set<int> found;
    for (const auto& each : std::filesystem::directory_iterator("/proc/self/fd")) {
        if (each.is_socket()) found.insert(std::stoi(each.path().filename()));
    }
    return found;
}

/// Rank 1, which has no points, breaks its connection to rank 0 and then closes in good order, or
/// exits on the spot.
template <bool Exits>
sb::task<> severed(sb::node& self) {
    if (self.rank() == 1) {
        const std::set<int> before = open_sockets();
        co_await self.send(self.peer(0), data, "first");
        co_await self.recv(self.peer(0), reply);
        for (const int each : open_sockets()) {
            if (!before.contains(each)) ::shutdown(each, SHUT_RDWR);
        }
        const auto lost = co_await sb::as_result(self.recv(self.peer(0), reply));
        expect_error(lost, sb::errc::peer_lost);
        if (Exits) std::_Exit(0);
        co_return co_await self.close();
    }
    co_await self.recv(self.peer(1), data);
    co_await self.send(self.peer(1), reply, "got it");
    const auto lost = co_await sb::as_result(self.recv(self.peer(1), data));
    expect_error(lost, sb::errc::peer_lost);
    co_await begin(self);
    co_await idle_until_stopped(self);
}

}  // namespace

catalogue traffic_scenarios() {
    return {{"halo", halo<false>},       {"halo-wildcards", halo<true>},
            {"posted", posted},          {"collectives", collectives},
            {"farm", farm<false>},       {"farm-waiting", farm<true>},
            {"pipeline", pipeline},      {"flood", flood},
            {"side-task", side_task},    {"sparse", sparse},
            {"severed", severed<false>}, {"severed-exit", severed<true>}};
}

}  // namespace scenario
