#include <csignal>
#include <cstdint>
#include <fstream>
#include <optional>
#include <random>
#include <sstream>
#include <vector>

#include "scenarios.hpp"

namespace scenario {
namespace {

using sb::errc;

constexpr sb::tag nudge{1};

sb::task<> reads(sb::node& self, sb::name owner, sb::modex_key key, std::string expected,
                 int line = __builtin_LINE()) {
    const sb::shared_bytes got = co_await self.modex().get(owner, key);
    expect_text(got.text(), expected, line);
}

/// With no round trip.
std::string local(sb::node& self, int rank, const sb::modex_key& key) {
    const auto found = self.modex().try_get(self.peer(rank), key);
    return found ? std::string(found->text()) : "nothing";
}

sb::task<> fences(sb::node& self) {
    for (int round = 0; round < 1000; ++round) {
        const std::string number = std::to_string(round);
        if (round % 3 != 0) self.modex().put(number, fmt::format("{}/{}", self.rank(), round));
        co_await self.fence();
        for (int rank = 0; rank < self.size(); ++rank) {
            for (const int put : {round, round / 2}) {
                expect_text(local(self, rank, std::to_string(put)),
                            put % 3 != 0 ? fmt::format("{}/{}", rank, put) : "nothing");
            }
        }
    }
}

sb::task<> keys(sb::node& self) {
    using key = sb::modex_key;
    const int next = (self.rank() + 1) % self.size();
    self.modex().put("empty", "");
    self.modex().put("contact", "a user's");
    self.modex().put(key("btl", "tcp", 1, 10), "card");
    for (const std::string round : {"first", "second", "third"}) {
        self.modex().put("k", "never seen after a fence");
        self.modex().put("k", round);
        co_await self.fence();
        expect_text(local(self, next, "k"), round);
        // Once is enough to subscribe, after which two copies are here and the newer must win.
        if (next != self.rank())
            co_await fails(sb::with_timeout(self.modex().get(self.peer(next), "absent"), 1ms),
                           errc::timed_out, "absent");
        co_await reads(self, self.peer(next), "k", round);
        co_await self.barrier();
    }
    expect_text(local(self, next, "empty"), "");
    expect_text(local(self, next, "contact"), "a user's");
    expect_text(local(self, next, key("btl", "tcp", 1, 10)), "card");
    for (const key& other :
         {key("pml", "tcp", 1, 10), key("btl", "ib", 1, 10), key("btl", "tcp", 2, 10),
          key("btl", "tcp", 1, 1), key("btl", "tcp", 11, 0), key("bt", "ltcp", 1, 10),
          key(key("btl", "tcp", 1, 10).spelling())}) {
        expect_text(local(self, next, other), "nothing");
    }
    co_await fails(self.modex().get(self.id(), "absent"), errc::not_found);
    co_await fails(self.modex().get(self.peer(self.size()), "k"), errc::not_found);
    co_await fails(self.modex().get(self.peer(sb::any_rank), "k"), errc::invalid_argument);
}

/// Each value is put only once the one before has been read, with no fence.
sb::task<> on_demand(sb::node& self) {
    if (self.rank() != 0)
        co_await reads(self, self.peer(self.rank() - 1), "k", std::to_string(self.rank() - 1));
    self.modex().put("k", std::to_string(self.rank()));
    co_await reads(self, self.peer(self.size() - 1), "k", std::to_string(self.size() - 1));
}

sb::task<> modex_watch(sb::node& self) {
    if (self.rank() == 1) {
        self.modex().put("k", "old");
        self.modex().put("k", "0");
        co_await self.fence();
        co_await self.barrier();
        for (const char* each : {"1", "", "3"}) self.modex().put("k", std::string_view(each));
        co_return;
    }
    co_await self.fence();
    sb::modex_watch values = co_await self.modex().watch(self.peer(1), "k");
    co_await self.barrier();
    for (const char* each : {"0", "1", "", "3"}) {
        const sb::shared_bytes got = co_await values.next();
        expect_text(got.text(), each);
    }
    co_await fails(values.next(), errc::not_found, "has left");
    co_await fails(self.modex().watch(self.peer(2), "k"), errc::not_found);
}

/// Rank 1 leaves and rank 2 dies.
sb::task<> owners_go(sb::node& self) {
    self.modex().put("k", "stays");
    co_await self.barrier();
    if (self.rank() == 2) {
        co_await self.registry().segments();  // By its reply, the put has arrived.
        std::raise(SIGKILL);
    }
    if (self.rank() != 0) co_return;
    co_await fails(self.modex().get(self.peer(1), "absent"), errc::not_found, "1.1 has left");
    co_await fails(self.modex().get(self.peer(2), "absent"), errc::peer_lost, "1.2 has died");
    for (const int rank : {1, 2}) co_await reads(self, self.peer(rank), "k", "stays");
    fmt::print("done\n");
}

sb::task<> lists(sb::node& self, sb::name set, std::string_view expected,
                 int line = __builtin_LINE()) {
    const std::vector<sb::contact> found = co_await self.modex().contacts(set);
    std::string names;
    for (const sb::contact& each : found) {
        names += to_string(each.who) + ' ';
        if (each.who == self.id()) expect_text(to_string(each), to_string(self.contact()), line);
    }
    expect_text(names, expected, line);
}

sb::task<> other_job(sb::node& self) {
    if (const auto parent = self.parent()) {
        const sb::shared_bytes question = co_await self.modex().get(*parent, "question");
        self.modex().put("answer", fmt::format("{} {}", question.text(), self.rank()));
        co_return;
    }
    const sb::job child = co_await self.launcher().launch(child_program("other_job").set_count(2));
    co_await lists(self, child.all(), "2.0 2.1 ");
    co_await lists(self, child.rank(1), "2.1 ");
    co_await lists(self, {sb::any_job, 0}, "1.0 2.0 ");
    co_await lists(self, {sb::any_job, 1}, "2.1 ");
    co_await lists(self, sb::any_peer, "1.0 2.0 2.1 ");
    expect(!self.modex().try_get(child.rank(0), "answer"));
    self.modex().put("question", "rank");
    co_await reads(self, child.rank(1), "answer", "rank 1");
    expect((co_await child.wait()).succeeded());
    co_await reads(self, child.rank(0), "answer", "rank 0");
    co_await fails(self.modex().get(child.rank(0), "absent"), errc::not_found);
    co_await fails(self.modex().get({99, 0}, "k"), errc::not_found, "there is no 99.");
}

sb::task<> never_started(sb::node& self) {
    const sb::job child = co_await self.launcher().create(sb::program("true"));
    co_await fails(sb::with_timeout(self.modex().contacts(child.all()), 1ms), errc::timed_out,
                   "to join");
    co_await sb::when_all(fails(self.modex().get(child.rank(0), "k"), errc::peer_lost),
                          lists(self, child.all(), ""), child.terminate());
}

sb::task<> no_head(sb::node& self) {
    co_await lists(self, sb::any_peer, to_string(self.id()) + ' ');
    co_await fails(self.modex().get({99, 0}, "k"), errc::not_found);
    co_await fails(self.modex().watch({99, 0}, "k"), errc::not_found);
    co_await fails(self.modex().contacts({99, sb::any_rank}), errc::not_found);
}

/// The permissions, device and inode of the mapping that holds `address`.
std::string mapping_of(const void* address) {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        std::uintptr_t first = 0;
        std::uintptr_t end = 0;
        char dash = 0;
        // NOLINTNEXTLINE(readability-isolate-declaration)
        std::string permissions, offset, device, inode, path;
        std::istringstream(line) >> std::hex >> first >> dash >> end >> permissions >> offset >>
            device >> inode >> path;
        const auto wanted = reinterpret_cast<std::uintptr_t>(address);
        if (first <= wanted && wanted < end)
            return fmt::format("{} {} {} {}", permissions, device, inode, path);
    }
    return "none";
}

sb::task<> shared_copy(sb::node& self) {
    const auto card = [](int rank) { return std::string(100'000, static_cast<char>('a' + rank)); };
    self.modex().put("k", card(self.rank()));
    co_await self.fence();
    const sb::shared_bytes kept =
        co_await self.modex().get(self.peer((self.rank() + 1) % self.size()), "k");
    const std::string own = mapping_of(kept.data());
    expect(own.starts_with("r--s"));
    const std::vector<sb::shared_bytes> all = co_await self.allgather(own);
    const auto is_on_this_host = [](std::string_view mapping) {
        // NOLINTNEXTLINE(concurrency-mt-unsafe)
        return mapping.find(std::getenv("SIDEBAND_SESSION")) != std::string_view::npos;
    };
    expect(is_on_this_host(own));
    for (const sb::shared_bytes& each : all) {
        if (is_on_this_host(each.text())) expect_text(each.text(), own);
    }

    // A value outlives the table that it came from.
    for (int round = 1; round <= 5; ++round) {
        self.modex().put("k", card(self.rank() + round));
        co_await self.fence();
        expect(local(self, 0, "k") == card(round));
        co_await self.barrier();
    }
    expect(kept.text() == card((self.rank() + 1) % self.size()));
}

/// Small results travel in the replies, and large ones in a file.
sb::task<> exchanges(sb::node& self, std::vector<int> ranks, sb::group members) {
    for (const std::size_t size : {0, 5, 50'000, 60'000}) {
        const auto share = [&](int rank) {
            return std::string(size * rank, static_cast<char>('a' + rank));
        };
        co_await self.barrier(members);
        const auto all = co_await self.allgather(share(self.rank()), members);
        expect(all.size() == ranks.size());
        for (std::size_t i = 0; i < ranks.size(); ++i) {
            expect(all[i].text() == share(ranks[i]));
            const auto given = co_await self.broadcast(ranks[i], share(self.rank()), members);
            expect(given.text() == share(ranks[i]));
        }
    }
}

sb::task<> collectives(sb::node& self) {
    std::vector<int> all;
    std::vector<int> alike;
    for (int rank = 0; rank < self.size(); ++rank) {
        all.push_back(rank);
        if (rank % 2 == self.rank() % 2) alike.push_back(rank);
    }
    // Side by side; and a list of every rank is the whole job.
    const sb::group whole = self.rank() == 0 ? sb::group(all) : sb::group();
    sb::task<> everyone = exchanges(self, all, whole);
    if (alike == all) co_return co_await everyone;
    co_await sb::when_all(std::move(everyone), exchanges(self, alike, sb::group(alike)));
}

/// Ranks that are late, give up or bring too much send some rounds to the head, between others that
/// meet in shared memory. Every result must still be that of its own round.
sb::task<> skewed(sb::node& self) {
    std::minstd_rand random(static_cast<unsigned>(self.rank() + 1));
    for (int round = 0; round < 1000; ++round) {
        const auto share = [&](int rank) {
            // For a slot, for the annex, or too much for either.
            std::size_t padding = (round + rank) % 7 == 0 ? 2000 : 0;
            if ((round + rank) % 97 == 0) padding = 1'100'000;
            return std::string(padding, ' ') + fmt::format("{} {}", round, rank);
        };
        if (random() % 50 == 0) co_await sb::sleep_for(std::chrono::microseconds(random() % 2000));
        const sb::duration limit = random() % 50 == 0 ? sb::duration::zero() : sb::duration::max();
        auto gathering = self.allgather(share(self.rank()));
        const auto all = co_await sb::as_result(sb::with_timeout(std::move(gathering), limit));
        if (limit == sb::duration::zero() && all.code() == errc::timed_out) continue;
        expect(std::ssize(*all) == self.size());
        for (int rank = 0; rank < self.size(); ++rank) expect((*all)[rank].text() == share(rank));
    }
    co_await self.barrier();
}

sb::task<> misuse(sb::node& self) {
    co_await fails(self.barrier(sb::group(0, 1, 2)), errc::invalid_argument,
                   "rank 2 is not in the job");
    co_await fails(self.barrier(sb::group(1 - self.rank())), errc::invalid_argument,
                   "is the caller");
    co_await fails(self.broadcast(-1), errc::invalid_argument, "is the root");
    co_await fails(self.broadcast(self.rank()), errc::invalid_argument,
                   "broadcast from rank 0 on rank 0, but broadcast from rank 1 on rank 1");
    sb::task<> mixed = self.rank() == 0 ? self.fence() : self.barrier();
    co_await fails(std::move(mixed), errc::invalid_argument,
                   "collective 2 is fence on rank 0, but barrier on rank 1");
    co_await self.barrier();
}

/// Prints the error of a fence that the last rank never enters.
sb::task<> fence_fails(sb::node& self) {
    const int last = self.size() - 1;
    // Rank 0 comes late, when others have gone as well.
    if (self.rank() == 0) co_await fails(self.modex().get(self.peer(1), "k"), errc::not_found);
    const sb::result<> fenced = co_await sb::as_result(self.fence());
    expect_error(fenced, errc::peer_lost);
    expect(fenced.error().peer() == self.peer(last));
    co_await fails(self.allgather(""), errc::peer_lost, to_string(self.peer(last)));
    if (self.rank() != 0) co_await self.barrier(sb::group(1, 2));
    fmt::print("{}\n", fenced.error().what());
}

sb::task<> leaves_early(sb::node& self) {
    if (self.rank() != self.size() - 1) co_await fence_fails(self);
}

/// Ranks 0 to 2 enter, and rank 3 never does. The test kills rank 1.
sb::task<> member_killed(sb::node& self) {
    if (self.rank() == 3) co_await fails(self.modex().get(self.peer(1), "k"), errc::peer_lost);
    const auto gathered = co_await sb::as_result(self.allgather("share"));
    expect_error(gathered, errc::peer_lost);
    fmt::print("{}\n", gathered.error().what());
}

sb::task<> late_arrival(sb::node& self) {
    if (self.rank() == 0) {
        co_await fails(sb::with_timeout(self.allgather("early"), 1ms), errc::timed_out,
                       "allgather 1, which lacks ranks 1-2");
        co_await self.send(self.peer(1), nudge, "");
        co_await self.recv(self.peer(1), nudge);
        // Rank 1 has been to the first, which must not count for the second.
        co_await fails(sb::with_timeout(self.barrier(), 1ms), errc::timed_out,
                       "barrier 2, which lacks ranks 1-2");
        const auto ranks = co_await self.launcher().find(self.id().job);
        const std::vector<sb::rank_status> rows = co_await ranks.status();
        expect(!rows.at(0).collective);
        for (const int rank : {1, 2}) co_await self.send(self.peer(rank), nudge, "");
    } else if (self.rank() == 1) {
        co_await self.recv(self.peer(0), nudge);
        co_await fails(sb::with_timeout(self.allgather("later"), 1ms), errc::timed_out,
                       "allgather 1, which lacks rank 2,");
        co_await self.send(self.peer(0), nudge, "");
        co_await self.recv(self.peer(0), nudge);
        co_await self.barrier();
    } else {
        co_await self.recv(self.peer(0), nudge);
        const auto all = co_await self.allgather("last");
        expect_text(fmt::format("{} {} {}", all[0].text(), all[1].text(), all[2].text()),
                    "early later last");
        co_await self.barrier();
    }
    const sb::shared_bytes given = co_await self.broadcast(2, "in step");
    expect_text(given.text(), "in step");
}

/// Rank 0 gives up on a fence and rank 2 has yet to come, so only rank 1 waits in it.
sb::task<> stuck_fence(sb::node& self) {
    const reg::segment shared = self.registry().job_segment();
    if (self.rank() == 0) co_await fails(sb::with_timeout(self.fence(), 1ms), errc::timed_out);
    if (self.rank() != 1) {
        co_await shared.add(reg::tokens(), "aside", 1);
        co_await shared.wait_for(reg::tokens(), "go");
    }
    if (self.rank() != 0) co_await self.fence();
    co_await self.barrier();
}

}  // namespace

sb::task<> use_exchange(sb::node& self, std::string_view name) {
    const std::map<std::string_view, sb::task<> (*)(sb::node&)> scenarios{
        {"fences", fences},
        {"keys", keys},
        {"on_demand", on_demand},
        {"modex_watch", modex_watch},
        {"owners_go", owners_go},
        {"other_job", other_job},
        {"never_started", never_started},
        {"no_head", no_head},
        {"shared_copy", shared_copy},
        {"collectives", collectives},
        {"skewed", skewed},
        {"misuse", misuse},
        {"fence_fails", fence_fails},
        {"leaves_early", leaves_early},
        {"member_killed", member_killed},
        {"late_arrival", late_arrival},
        {"stuck_fence", stuck_fence}};
    return scenarios.at(name)(self);
}

}  // namespace scenario
