#include <deque>

#include <sideband/core/combine.hpp>
#include <sideband/registry/client.hpp>

#include "registry/protocol.hpp"
#include "registry/server.hpp"
#include "store_case.hpp"
#include "support/cluster.hpp"

namespace {

using namespace store_case;

/// A server, and job 1, of which the server's own endpoint is rank 0 and takes no part.
class gated_job {
public:
    explicit gated_job(test::cluster& world)
        : serving_(world.add()), head(serving_, ""), waits_(world.loop) {
        head.begin_job(1, 4);
        for (int rank = 1; rank < 4; ++rank) ranks_.emplace_back(world.add());
    }

    segment segment_of(int rank, const char* called) {
        return {{&ranks_.at(rank - 1), serving_.carrier().id()}, called};
    }

    /// Ends once the rank has passed, failed or begun to wait.
    sb::task<> come(int rank, const char* in, int count) {
        waits_.spawn(record(segment_of(rank, in).pass_gate("gate", count)));
        co_await settle();
    }

    /// The simulator's clock moves this far only when nothing else is left to do.
    static sb::task<> settle() { co_await sb::sleep_for(std::chrono::seconds(1)); }

private:
    sb::task<> record(sb::task<> passing) {
        const sb::result<> ended = co_await sb::as_result(std::move(passing));
        CHECK((ended || ended.code() == errc::peer_lost));
        outcomes.emplace_back(ended ? "passed" : ended.error().what());
    }

    sb::oob::rpc serving_;
    std::deque<sb::oob::rpc> ranks_;

public:
    server head;
    std::vector<std::string> outcomes;

private:
    sb::scope waits_;
};

sb::task<> too_few_left(test::cluster& world) {
    gated_job job(world);
    co_await job.come(1, "job-1", 3);
    job.head.on_departure({1, 0}, true, "was killed");
    co_await gated_job::settle();
    CHECK(job.outcomes.empty());
    job.head.on_departure({1, 3}, false);
    co_await job.come(2, "job-1", 3);
    REQUIRE(job.outcomes.size() == 2);
    CHECK(job.outcomes[0] ==
          "gate 'gate' in segment 'job-1' has 1 of 3, and cannot open: peer 1.0 was killed");
    CHECK(job.outcomes[1] == job.outcomes[0]);
}

sb::task<> death_after_coming(test::cluster& world) {
    gated_job job(world);
    job.head.on_departure({1, 0}, false);
    co_await job.come(1, "job-1", 3);
    co_await job.come(2, "job-1", 3);
    job.head.on_departure({1, 1}, true);
    co_await job.come(3, "job-1", 3);
    CHECK(job.outcomes == std::vector<std::string>(3, "passed"));
}

sb::task<> shared_segment(test::cluster& world) {
    gated_job job(world);
    job.head.on_departure({1, 0}, false);
    co_await job.come(1, "shared", 5);
    CHECK(job.outcomes.empty());
    job.head.begin_job(2, 2);
    job.head.on_departure({2, 1}, true);
    co_await gated_job::settle();
    REQUIRE(job.outcomes.size() == 1);
    CHECK(test::mentions(job.outcomes[0], "peer 2.1 has died"));

    job.head.begin_job(3, 1);
    co_await job.come(2, "shared", 5);
    CHECK(job.outcomes.size() == 1);
}

sb::task<> drop_on_opening(test::cluster& world) {
    gated_job job(world);
    const auto pass_and_drop = [&]() -> sb::task<> {
        const segment place = job.segment_of(1, "shared");
        co_await place.pass_gate("gate", 3);
        co_await place.drop();
    };
    for (std::size_t round = 1; round <= 50; ++round) {
        co_await sb::when_all(pass_and_drop(), job.come(2, "shared", 3), job.come(3, "shared", 3));
        REQUIRE(job.outcomes == std::vector<std::string>(2 * round, "passed"));
    }
}

sb::task<> saved_while_waiting(test::cluster& world) {
    gated_job job(world);
    co_await job.come(1, "job-1", 2);
    job.head.restore(1, job.head.save(1).bytes());
    co_await job.come(1, "job-1", 2);
    CHECK(job.outcomes.empty());
    co_await job.come(2, "job-1", 2);
    CHECK(job.outcomes.size() == 3);
}

sb::task<> refused_arrival(test::cluster& world) {
    gated_job job(world);
    const segment place = job.segment_of(1, "shared");
    const counter tally = gate_counter("gate");
    co_await place.put(tally.container, tally.key, "not a number");
    const sb::result<> uncountable = co_await sb::as_result(place.pass_gate("gate", 5));
    CHECK_FALSE(uncountable);
    co_await place.put(tally.container, tally.key, 0);

    co_await job.come(1, "shared", 2);
    const sb::result<> at_odds = co_await sb::as_result(place.pass_gate("gate", 5));
    CHECK(at_odds.code() == errc::conflict);
    CHECK(job.outcomes.empty());
    co_await job.come(2, "shared", 2);
    CHECK(job.outcomes == std::vector<std::string>{"passed", "passed"});
}

}  // namespace

TEST_CASE("a gate fails once too few ranks are left to open it") {
    test::run_on(test::medium::simulator, too_few_left);
}

TEST_CASE("a rank that dies after it has come to a gate still counts") {
    test::run_on(test::medium::simulator, death_after_coming);
}

TEST_CASE("a gate in a shared segment waits for other jobs, unless a rank dies") {
    test::run_on(test::medium::simulator, shared_segment);
}

TEST_CASE("all who have come to a gate pass it, though the first through drops its segment") {
    test::run_on(test::medium::simulator, drop_on_opening);
}

TEST_CASE("a snapshot does not count those who are waiting at a gate") {
    test::run_on(test::medium::simulator, saved_while_waiting);
}

TEST_CASE("one who is refused at a gate leaves neither a trigger nor a count") {
    test::run_on(test::medium::simulator, refused_arrival);
}
