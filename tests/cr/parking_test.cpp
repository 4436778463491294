#include "cr/parking.hpp"

#include "support/catch.hpp"

namespace {

using sideband::cr::parking;
using sideband::cr::standing;
using releases = std::vector<parking::release>;

standing parked_at(std::uint64_t points) { return {.is_parked = true, .points = points}; }

standing waiting_for(int rank, std::uint64_t points) {
    return {.points = points, .waits_for = {rank}};
}

standing waiting_for_anyone(std::uint64_t points) {
    return {.points = points, .waits_for_anyone = true};
}

}  // namespace

TEST_CASE("a report that is older than a parking releases nobody") {
    parking job(2);
    const parking::moment before = job.now();
    job.on_parked(0, parked_at(5));
    CHECK(job.on_blocked(1, waiting_for(0, 5), before).empty());
    CHECK(job.on_blocked(1, waiting_for(0, 5), job.now()) == releases{{0, 1}});
    CHECK(job.unsettled() == 2);
}

TEST_CASE("a rank that is ahead runs on for a collective only once nobody else could help") {
    parking job(4);
    job.on_parked(0, parked_at(8));
    job.on_parked(1, parked_at(7));
    CHECK(job.on_blocked(2, waiting_for_anyone(6), job.now()).empty());
    CHECK(job.stragglers() == std::vector{3});
    job.on_finished(3);
    CHECK(job.on_blocked(2, waiting_for_anyone(6), job.now()) == releases{{1, 1}});
}

TEST_CASE("a wildcard is helped by who has its messages, and else by who is furthest behind") {
    const standing wildcard{.points = 9, .waits_on_wildcard = true};
    const bool is_asked = GENERATE(true, false);
    parking job(4);
    job.on_parked(0, parked_at(100));
    job.on_parked(1, parked_at(7));
    CHECK(job.on_blocked(2, wildcard, job.now()).empty());
    CHECK(!job.begin_survey(2, wildcard, job.now()));
    CHECK(job.on_blocked(3, wildcard, job.now()).empty());
    CHECK(job.begin_survey(3, wildcard, job.now()) == std::vector{0, 1});
    CHECK(!job.begin_survey(2, wildcard, job.now()));
    const std::vector<int> senders = is_asked ? std::vector{1, 2, 3} : std::vector{1};
    CHECK(job.end_survey({{0, senders}, {1, {}}}) ==
          (is_asked ? releases{{0, 2}} : releases{{1, 1}}));
}

TEST_CASE("strides grow while they do not help, but end just past the rank that waits") {
    parking job(2);
    std::uint64_t points = 1;
    int rounds = 0;
    for (; points <= 1000; ++rounds) {
        job.on_parked(0, parked_at(points));
        points += job.on_blocked(1, waiting_for(0, 1000), job.now()).at(0).stride;
    }
    CHECK(points == 1001);
    CHECK(rounds < 15);
}

TEST_CASE("a rank that stays blocked is in the end helped by one that it did not name") {
    parking job(2);
    job.on_parked(0, parked_at(1));
    int reports = 1;
    while (reports < 1000 && job.on_blocked(1, waiting_for(1, 1), job.now()).empty()) ++reports;
    CHECK(reports > 10);
    CHECK(reports < 1000);
}

TEST_CASE("a rank that was let run on is not blamed for one that has never parked") {
    parking job(3);
    job.on_parked(0, parked_at(1));
    job.on_blocked(1, waiting_for(0, 1), job.now());
    CHECK(job.stragglers() == std::vector{2});
    job.on_blocked(2, {.waits_for_anyone = true, .is_guess = true}, job.now());
    CHECK(job.stragglers() == std::vector{2});
    job.on_finished(2);
    CHECK(job.stragglers() == std::vector{1});
    CHECK(job.released() == std::vector{0});
}

TEST_CASE("a rank that asked is in the way only once no rank has stirred for long") {
    const standing asking{.is_parked = true, .points = 1, .is_inert = true, .is_asking = true};
    standing blocked{.points = 1, .waits_for = {0}, .is_inert = true};
    standing third{.is_parked = true, .is_inert = true};
    const std::string_view stirring = GENERATE("none", "the waiter", "a sleeper", "a passer");
    blocked.is_inert = stirring != "the waiter";
    third.is_inert = stirring != "a sleeper";

    parking job(3);
    int rounds = 0;
    for (; rounds < 1000 && job.askers_in_the_way().empty(); ++rounds) {
        job.on_blocked(1, blocked, job.now());
        if (stirring == "a passer") ++third.points;
        job.on_parked(0, asking);
        job.on_parked(2, third);
    }
    CHECK(rounds > 10);
    CHECK(job.askers_in_the_way() == (stirring == "none" ? std::vector{0} : std::vector<int>()));
}

TEST_CASE("a rank that waits at its point does not hide the one that it needs") {
    const standing blocked = GENERATE(waiting_for_anyone(5), waiting_for(0, 5));
    parking job(3);
    job.on_parked(0, parked_at(2));
    job.on_parked(1, parked_at(9));
    CHECK(job.on_blocked(2, blocked, job.now()) == releases{{0, 1}});
    job.on_parked(0, parked_at(2));
    CHECK(job.on_blocked(2, blocked, job.now()) == releases{{0, 1}, {1, 1}});
}

TEST_CASE("a rank that has a wildcard's messages but waits at its point hides no other") {
    const standing wildcard{.points = 5, .waits_on_wildcard = true};
    parking job(3);
    job.on_parked(1, parked_at(9));
    for (const releases& expected : {releases{{0, 1}}, releases{{0, 1}, {1, 1}}}) {
        job.on_parked(0, parked_at(2));
        CHECK(job.on_blocked(2, wildcard, job.now()).empty());
        CHECK(job.begin_survey(2, wildcard, job.now()) == std::vector{0, 1});
        CHECK(job.end_survey({{0, {2}}, {1, {}}}) == expected);
    }
}
