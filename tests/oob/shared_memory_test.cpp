#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <sideband/core/combine.hpp>

#include "support/cluster.hpp"
#include "support/lowered_limit.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;

/// This process's mappings of rings: two for each pair of its endpoints that has any.
std::vector<sb::writable_bytes> ring_mappings() {
    std::vector<sb::writable_bytes> found;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        if (!mentions(line, "sideband-rings")) continue;
        std::size_t dash = 0;
        const std::uintptr_t begin = std::stoull(line, &dash, 16);
        const std::uintptr_t end = std::stoull(line.substr(dash + 1), nullptr, 16);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        found.emplace_back(reinterpret_cast<std::byte*>(begin), end - begin);
    }
    return found;
}

std::size_t memory_behind(sb::writable_bytes mapping) {
    const auto page = static_cast<std::size_t>(::getpagesize());
    std::vector<unsigned char> pages((mapping.size() + page - 1) / page);
    REQUIRE(::mincore(mapping.data(), mapping.size(), pages.data()) == 0);
    return page * static_cast<std::size_t>(std::ranges::count(pages, 1));
}

sb::task<> chat(sb::endpoint& first, sb::endpoint& second, int trips = 50) {
    for (int trip = 0; trip < trips; ++trip) co_await round_trip(first, second);
}

sb::task<> pass_series(sb::endpoint& from, sb::endpoint& to, std::size_t count, std::size_t size) {
    co_await sb::when_all(send_series(from, to.id(), one, count, size),
                          receive_series(to, from.id(), one, count, size));
}

}  // namespace

TEST_CASE("a link moves to shared memory when it is busy, unless either side says tcp") {
    run_on(medium::shared_memory, [](cluster& net) -> sb::task<> {
        net.settings.transport = sb::transport_choice::automatic;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await sb::when_all(a.send(b.id(), one, "just one"), b.recv(a.id(), one));
        CHECK(ring_mappings().empty());
        net.settings.transport = sb::transport_choice::tcp;
        co_await chat(a, net.add());
        CHECK(ring_mappings().empty());
        co_await chat(b, a);
        CHECK(ring_mappings().size() == 2);
    });
    CHECK(ring_mappings().empty());
}

TEST_CASE("the move to shared memory loses nothing, wherever in the stream it falls") {
    for (const std::size_t size : {std::size_t{0}, std::size_t{999}, 40 * kib, (3 * mib) + 1}) {
        CAPTURE(size);
        cluster net(medium::shared_memory);
        net.settings.transport = sb::transport_choice::automatic;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        const std::size_t count = (10 * mib) / (size + 200);
        const auto both_ways = [&]() -> sb::task<> {
            co_await sb::when_all(pass_series(a, b, count, size), pass_series(b, a, count, size));
        };
        run(net.loop, both_ways());
        CHECK(ring_mappings().size() == 2);
    }
}

TEST_CASE("a link that cannot get shared memory stays on its socket") {
    run_on(medium::shared_memory, [](cluster& net) -> sb::task<> {
        net.settings.transport = sb::transport_choice::automatic;
        for (const int resource : {RLIMIT_NOFILE, RLIMIT_FSIZE}) {
            sb::endpoint& a = net.add();
            sb::endpoint& b = net.add();
            co_await sb::when_all(a.send(b.id(), one, "just one"), b.recv(a.id(), one));
            {
                const lowered_limit none(resource, 0);
                co_await pass_series(a, b, 200, 10 * kib);
            }
            CHECK(ring_mappings().empty());
        }
    });
}

TEST_CASE("a ring grows with its traffic, and gives the memory back when that stops") {
    run_on(medium::shared_memory, [](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await chat(a, b, 500);
        const sb::writable_bytes mapping = ring_mappings().at(0);
        const auto page = static_cast<std::size_t>(::getpagesize());
        CHECK(memory_behind(mapping) == page);
        for (int burst = 0; burst < 2; ++burst) {
            co_await pass_series(a, b, 16, mib);
            CHECK(memory_behind(mapping) > 2 * mib);
            while (memory_behind(mapping) > 4 * page) co_await sb::sleep_for(10ms);
        }
    });
}

TEST_CASE("a payload that looks like frames is never taken for them") {
    run_on(medium::shared_memory, [](cluster& net) -> sb::task<> {
        // Eight zeros are the header of an empty message on this tag.
        constexpr sb::tag lookalike{0};
        const sb::buffer zeros(mib);
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await pass_series(a, b, 16, mib);
        for (std::size_t size = 1001; size < mib; size += size / 5) {
            for (int turns = 0; turns < 4; ++turns) {
                const sb::send_request body = a.post_send(b.id(), one, zeros.bytes().first(size));
                const sb::send_request note = a.post_send(b.id(), lookalike, "done");
                for (int turn = 0; turn < turns; ++turn) co_await sb::yield();
                static_cast<void>(b.try_peek(a.id(), two));
                co_await receives(b, a.id(), lookalike, "done");
                co_await receives(b, a.id(), one, zeros.bytes().first(size));
            }
        }
    });
}

TEST_CASE("garbage in a ring closes that link, and no other") {
    for (std::size_t variant = 0; variant < 12; ++variant) {
        CAPTURE(variant);
        cluster net(medium::shared_memory);
        const auto body = [&]() -> sb::task<> {
            sb::endpoint& a = net.add();
            sb::endpoint& b = net.add();
            co_await chat(a, b, 3);
            const sb::writable_bytes mapping = ring_mappings().at(0);
            sb::endpoint& c = net.add();
            co_await chat(a, c, 3);
            co_await pass_series(a, b, variant * 20, 1000);

            co_await a.send(b.id(), one, "it is overwritten before it is read");
            const sb::writable_bytes ruined = mapping.subspan(variant % 2 == 0 ? 0 : 256);
            sb::detail::copy_bytes(ruined.data(), noise(ruined.size(), variant));
            const auto [at_a, at_b] = co_await sb::when_all(
                sb::as_result(a.recv(b.id(), one)), sb::as_result(pass_series(a, b, 99, 999)));
            CHECK(at_a.code() == sb::errc::peer_lost);
            CHECK(at_b.code() == sb::errc::peer_lost);
            co_await chat(a, c, 3);
            co_await chat(b, c, 3);
        };
        run(net.loop, body());
    }
}

TEST_CASE("timers, sockets and other tags are served while a ring is never empty") {
    run_on(medium::shared_memory, [](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::endpoint& c = net.add();
        net.settings.transport = sb::transport_choice::tcp;
        sb::endpoint& distant = net.add();
        sb::scope flood(net.loop);
        flood.spawn(pass_series(a, b, std::size_t{1} << 40U, 64));
        for (int round = 0; round < 5; ++round) {
            co_await sb::sleep_for(1ms);
            co_await round_trip(distant, b);
            co_await round_trip(a, b);
            // The message that nobody asks for must not keep back the one behind it.
            co_await c.send(b.id(), two, noise(100 * kib));
            co_await round_trip(c, b);
        }
        CHECK(!flood.empty());
    });
}

TEST_CASE("a link with rings is parked and reopened with nothing lost") {
    run_on(medium::shared_memory, [](cluster& net) -> sb::task<> {
        net.settings.max_connections = 1;
        sb::endpoint& hub = net.add();
        net.add();
        net.add();
        for (std::size_t round = 0; round < 20; ++round) {
            const std::size_t size = 1 + (round * 20'000);
            co_await sb::when_all(pass_series(hub, net[1], 5, size),
                                  pass_series(net[2], hub, 5, size));
        }
        co_await until([] { return ring_mappings().size() <= 2; });
    });
}

}  // namespace test
