#include <map>
#include <set>
#include <string>

#include "../../bench/simulated_cluster.hpp"
#include "support/catch.hpp"
#include "support/dice.hpp"

namespace {

namespace sb = sideband;
using namespace std::chrono_literals;
using bench::simulated_cluster;

constexpr int steps = 40;

/// Each step prints a line, and makes a request that must take effect exactly once.
sb::task<> count_steps(sb::node& self, sb::io::file& output) {
    const sb::registry::segment counters = self.registry().segment("counters");
    const std::string key = std::to_string(self.rank());
    for (std::int64_t step = 1; step <= steps; ++step) {
        const std::string line = fmt::format("{:>2000}\n", step);
        co_await output.write_all(sb::to_bytes(line));
        const sb::registry::value count = co_await counters.add(sb::registry::tokens(), key, 1);
        if (count.as<std::int64_t>() != step)
            throw sb::error(sb::errc::conflict, "a request was lost or repeated");
    }
}

struct observed {
    std::map<int, std::string> output;
    std::map<int, std::vector<sb::rank_event>> events;
    std::set<int> killed;  ///< Hosts, of which each has the rank that is one less.
};

sb::task<> collect(sb::iof::subscription from, observed& seen) {
    for (;;) {
        const std::optional<sb::iof::chunk> next = co_await from.next();
        if (!next) co_return;
        seen.output[next->source().rank] += next->text();
    }
}

sb::task<> run_with_deaths(simulated_cluster& world, sb::launcher& head, int hosts,
                           test::dice& dice, observed& seen) {
    sb::job_spec spec(sb::program("rank").set_count(hosts));
    spec.keep_going = true;
    const sb::job job = co_await head.create(spec);
    sb::iof::subscription output = co_await head.iof().subscribe(job.all(), sb::iof::stream::out);
    const sb::fiber* const self = co_await sb::detail::this_fiber();
    sb::scope readers(*self);
    readers.spawn(collect(std::move(output), seen));
    co_await job.start();
    for (std::size_t left = 1 + dice.below(4); left != 0; --left) {
        co_await sb::sleep_for(dice.microseconds(15));
        const int victim = 1 + static_cast<int>(dice.below(static_cast<std::size_t>(hosts) / 2));
        seen.killed.insert(victim);
        world.kill_daemon(victim);
    }
    co_await job.wait();
    co_await readers.join();
    for (sb::job_events events = job.events();;) {
        const std::optional<sb::rank_event> next = co_await events.next();
        if (!next) break;
        seen.events[next->rank].push_back(*next);
    }
    co_await head.shutdown();
}

sb::task<> fence_often(sb::node& self, sb::io::file& /*output*/) {
    for (int round = 0; round < 10; ++round) co_await self.fence();
}

sb::task<> run_to_success(simulated_cluster& world, sb::launcher& head, int size) {
    const sb::job_spec spec(sb::program("rank").set_count(size));
    const sb::job job = co_await head.launch(spec);
    const sb::job_result outcome = co_await job.wait();
    CHECK(outcome.message.empty());
    co_await head.shutdown();
    CHECK(world.process_count() == 0);
}

sb::task<> expect_states(sb::launcher& head, std::string_view initials) {
    const std::vector<sb::host_status> hosts = co_await head.hosts();
    std::string found;
    for (const sb::host_status& each : hosts) found += "isrl"[static_cast<std::size_t>(each.state)];
    CHECK(found == initials);
}

sb::task<> use_hosts_in_turn(simulated_cluster& world, sb::launcher& head) {
    const auto run = [&head](int size) -> sb::task<sb::job> {
        const sb::job_spec spec(sb::program("rank").set_count(size));
        sb::job job = co_await head.launch(spec);
        const sb::job_result outcome = co_await job.wait();
        CHECK(outcome.message.empty());
        co_return job;
    };
    const sb::job first = co_await run(2);
    co_await expect_states(head, "rrii");
    co_await head.shutdown(first);
    CHECK(world.process_count() == 0);

    const sb::job second = co_await run(3);
    world.kill_daemon(1);
    co_await sb::sleep_for(1s);
    co_await run(3);
    co_await expect_states(head, "lrrr");
    const int slots = co_await head.slots();
    CHECK(slots == 3);
    co_await head.shutdown(second);
    co_await expect_states(head, "lrrr");

    // An idle tree outlasts any number of heartbeat timeouts.
    co_await sb::sleep_for(5min);
    co_await run(3);
    co_await head.shutdown();
    co_await expect_states(head, "iiii");
    CHECK(world.process_count() == 0);
}

}  // namespace

TEST_CASE("daemons start when a job needs them, and later jobs avoid a lost host") {
    simulated_cluster world({}, 1ms, fence_often);
    world.run(simulated_cluster::hosts(4, 1, 1),
              [&](sb::launcher& head) { return use_hosts_in_turn(world, head); });
}

TEST_CASE("hosts below daemons that die lose nothing and repeat nothing") {
    constexpr int hosts = 12;
    std::string whole;
    for (int step = 1; step <= steps; ++step) whole += fmt::format("{:>2000}\n", step);

    for (std::uint64_t seed = 1; seed <= 6; ++seed) {
        CAPTURE(seed);
        test::dice dice(seed);
        simulated_cluster world({.seed = seed}, 1ms, count_steps);
        observed seen;
        world.run(
            simulated_cluster::hosts(hosts, 1, dice.among({1, 2, 3})),
            [&](sb::launcher& head) { return run_with_deaths(world, head, hosts, dice, seen); });

        for (int rank = 0; rank < hosts; ++rank) {
            CAPTURE(rank, world.log());
            const std::vector<sb::rank_event>& events = seen.events[rank];
            REQUIRE(events.size() == 3);
            CHECK(whole.starts_with(seen.output[rank]));
            if (seen.killed.contains(rank + 1)) continue;
            CHECK(seen.output[rank].size() == whole.size());
            CHECK(events[1].cause + events[2].cause == "exited with status 0");
        }
    }
}

TEST_CASE("the head's messages grow with the fan-out, and not with the hosts or their ranks") {
    const auto messages_for = [](int hosts, int slots) {
        simulated_cluster world({.short_transfer_chance = 0}, 1ms, fence_often);
        world.run(simulated_cluster::hosts(hosts, slots, 4),
                  [&](sb::launcher& head) { return run_to_success(world, head, hosts * slots); });
        CHECK(world.head_traffic().connections == 4);
        return world.head_traffic().writes_in + world.head_traffic().writes_out;
    };
    const std::size_t few = messages_for(4, 1);
    CHECK(messages_for(84, 3) < few * 3 / 2);
}
