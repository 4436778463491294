#include <algorithm>
#include <string>
#include <vector>

#include <sideband/core/combine.hpp>
#include <sideband/core/unpack.hpp>

#include "support/cluster.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using enum sb::errc;

/// On both sides of each point where a message starts to be kept or sent in another way.
constexpr auto sizes = std::to_array<std::size_t>(
    {0, 1, 64, 65, 16 * kib, 32 * kib, (32 * kib) + 1, 200 * kib, mib, mib + 1, (9 * mib) + 5});

}  // namespace

TEST_CASE("messages of every size arrive intact, at a peer or at the sender itself") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        for (sb::endpoint* to : std::array{&net.add(), &a}) {
            for (const std::size_t size : sizes) co_await a.send(to->id(), one, noise(size, size));
            for (const std::size_t size : sizes) {
                co_await receives(*to, a.id(), one, noise(size, size));
                co_await sb::when_all(receive_series(*to, a.id(), two, 2, size),
                                      send_series(a, to->id(), two, 2, size));
            }
            CHECK(to->unreceived_bytes() == 0);
        }
    });
}

TEST_CASE("a message says who sent it and on which tag, and every tag is the user's") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        for (const std::uint32_t value : std::array{0U, 0x8000'0000U, 0xffff'ffffU}) {
            co_await a.send(b.id(), sb::tag{value}, sb::pack(value));
            const sb::message got = co_await b.recv(sb::any_peer, sb::any_tag);
            CHECK(got.source() == a.id());
            CHECK(got.tag().value == value);
            CHECK(sb::unpack<std::uint32_t>(got) == value);
        }
    });
}

TEST_CASE("a send takes text, spans, buffers and lists, and keeps temporaries alive") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        const std::string text(100, 't');
        std::vector<sb::send_request> posted;
        posted.push_back(a.post_send(b.id(), one, std::string(text)));
        posted.push_back(a.post_send(b.id(), one, sb::buffer(text)));
        posted.push_back(a.post_send(b.id(), one, sb::gather(text)));
        posted.push_back(a.post_send(b.id(), one, std::vector(1, sb::to_bytes(text))));
        co_await a.send(b.id(), one, text);
        co_await sb::with_timeout(a.send(b.id(), one, sb::buffer(text)), 1h);
        for (int i = 0; i < 6; ++i) co_await receives(b, a.id(), one, text);

        co_await sb::with_timeout(a.send(b.id(), one, sb::buffer("short")), 1h);
        co_await a.send(b.id(), one, sb::gather("a", "", std::string_view("bc"), sb::buffer("d")));
        co_await receives(b, a.id(), one, "short");
        co_await receives(b, a.id(), one, "abcd");
    });
}

TEST_CASE("lists of spans are gathered and scattered, however they are cut") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        const sb::bytes_view whole = noise(3 * mib);
        for (const std::size_t step : std::array<std::size_t, 3>{300, 5000, mib + 7}) {
            sb::buffer room(whole.size());
            std::vector<sb::bytes_view> from;
            std::vector<sb::writable_bytes> into;
            for (std::size_t at = 0; at < whole.size(); at += step) {
                from.push_back(whole.subspan(at, std::min(step, whole.size() - at)));
                into.push_back(room.bytes().subspan(at, from.back().size()));
            }
            co_await sb::when_all(b.recv_into(a.id(), one, into), a.send(b.id(), one, from));
            CHECK(same(room.bytes(), whole));
        }

        sb::buffer head(2);
        sb::buffer tail("....");
        co_await a.send(b.id(), two, "abcde");
        const auto got = co_await b.recv_into(sb::any_peer, sb::any_tag, sb::scatter(head, tail));
        CHECK(got == sb::envelope{a.id(), two, 5});
        CHECK(head.text() == "ab");
        CHECK(tail.text() == "cde.");
    });
}

TEST_CASE("too little room is an error that gives the size, and leaves the message") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::buffer room(9);
        for (const std::size_t size : std::array<std::size_t, 2>{10, 20 * mib}) {
            sb::recv_request early = b.post_recv(a.id(), one, room.bytes());
            const sb::send_request sent = a.post_send(b.id(), one, noise(size));
            const sb::error refusal = co_await fails(early, buffer_too_small, std::to_string(size));
            CHECK(refusal.needed_size() == size);
            co_await fails(b.recv_into(a.id(), one, room.bytes()), buffer_too_small);
            co_await receives(b, a.id(), one, noise(size));
        }
    });
}

TEST_CASE("enqueued messages leave by the next turn, and their memory can be reused at once") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        for (const std::size_t size : sizes) {
            sb::buffer reused(noise(size));
            co_await a.enqueue(b.id(), one, reused.bytes());
            std::ranges::fill(reused, std::byte{0});
        }
        for (const std::size_t size : sizes) co_await receives(b, a.id(), one, noise(size));
    });
}

TEST_CASE("what has been sent or flushed travels without its sender") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& receiver = net.add();
        sb::endpoint& sender = net.add();
        sb::endpoint& flusher = net.add();
        co_await sender.send(receiver.id(), one, "sent");
        net.crash(sender);
        co_await flusher.enqueue(receiver.id(), two, "flushed");
        co_await flusher.flush();
        net.crash(flusher);
        co_await receives(receiver, sb::any_peer, one, "sent");
        co_await receives(receiver, sb::any_peer, two, "flushed");
    });
}

TEST_CASE("posted sends and receives pair up in order, and move freely") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        std::vector<sb::buffer> rooms(sizes.size());
        std::vector<sb::recv_request> receipts;
        std::vector<sb::send_request> sends;
        for (std::size_t i = 0; i < sizes.size(); ++i) {
            rooms[i] = sb::buffer(sizes[i]);
            receipts.push_back(b.post_recv(a.id(), one, rooms[i].bytes()));
            sends.push_back(a.post_send(b.id(), one, noise(sizes[i], i)));
        }
        CHECK(!receipts.front().done());
        co_await sb::when_all(std::move(sends));
        const std::vector<sb::envelope> got = co_await sb::when_all(receipts);
        for (std::size_t i = 0; i < sizes.size(); ++i) {
            CHECK(got[i].size == sizes[i]);
            CHECK(same(rooms[i].bytes(), noise(sizes[i], i)));
        }
        CHECK(!receipts.front().cancel());
    });
}

TEST_CASE("wildcards stand for the job, the rank or the tag") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& at = net.add();
        sb::endpoint& sibling = net.add();
        sb::endpoint cousin(net.loop, {2, 5}, net.key, "");
        cousin.set_contact(at.contact());
        for (sb::endpoint* from : std::array{&sibling, &cousin}) {
            co_await from->send(at.id(), one, to_string(from->id()) + " one");
            co_await from->send(at.id(), two, to_string(from->id()) + " two");
            co_await round_trip(*from, at);
        }
        co_await receives(at, {2, sb::any_rank}, two, "2.5 two");
        co_await receives(at, {sb::any_job, 5}, sb::any_tag, "2.5 one");
        co_await receives(at, sb::any_peer, two, "1.1 two");
        co_await receives(at, sb::any_peer, sb::any_tag, "1.1 one");
    });
}

TEST_CASE("no wildcard reaches the services' channel") {
    run_everywhere([](cluster& net) -> sb::task<> {
        constexpr auto service = sb::oob::channel::service;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await sb::oob::send_operation(a.station(), b.id(), make_topic(service, one), "service",
                                         sb::oob::outgoing::until::written);
        co_await a.send(b.id(), one, "user");
        co_await receives(b, sb::any_peer, sb::any_tag, "user");
        sb::inbox requests(b.station(), service, {sb::any_peer, sb::any_tag});
        const sb::message got = co_await requests.next();
        CHECK(got.text() == "service");
    });
}

TEST_CASE("an any-tag receive sees completed sends in order across tags") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        const auto send_all = [&]() -> sb::task<> {
            for (std::size_t i = sizes.size(); i-- > 0;) {
                co_await a.send(b.id(), sb::tag(i), noise(sizes[i]));
            }
        };
        const auto receive_all = [&]() -> sb::task<> {
            for (std::size_t i = sizes.size(); i-- > 0;) {
                co_await receives(b, a.id(), sb::any_tag, noise(sizes[i]));
            }
        };
        co_await sb::when_all(send_all(), receive_all());
    });
}

TEST_CASE("a small message overtakes a large one on another tag, but not on its own") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::buffer room(max_noise);
        sb::recv_request large = b.post_recv(a.id(), one, room.bytes());
        const sb::send_request first = a.post_send(b.id(), one, noise(room.size()));
        const sb::send_request second = a.post_send(b.id(), one, "behind");
        co_await until([&] { return room.data()[0] != std::byte{0}; });
        co_await a.send(b.id(), two, "ahead");
        co_await receives(b, a.id(), sb::any_tag, "ahead");
        CHECK(!large.done());
        co_await receives(b, a.id(), sb::any_tag, "behind");
        CHECK(large.done());
    });
}

TEST_CASE("a persistent receive gives its backlog first, and hands back what it has not given") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await a.send(b.id(), one, "early");
        co_await round_trip(a, b);
        {
            sb::inbox box = b.recv_persistent(sb::any_peer, one);
            for (const char* text : std::array{"later", "last"}) co_await a.send(b.id(), one, text);
            co_await a.send(b.id(), two, "other");
            co_await round_trip(a, b);
            CHECK(!b.try_recv(a.id(), one));
            const sb::message first = co_await box.next();
            const sb::message second = co_await box.next();
            CHECK(first.text() == "early");
            CHECK(second.text() == "later");
        }
        co_await receives(b, a.id(), sb::any_tag, "last");
        co_await receives(b, a.id(), sb::any_tag, "other");

        sb::inbox box = b.recv_persistent(sb::any_peer, one);
        co_await fails(sb::with_timeout(box.next(), 1ms), timed_out);
        const auto [got, sent] = co_await sb::when_all(box.next(), a.send(b.id(), one, "still"));
        CHECK(got.text() == "still");
    });
}

TEST_CASE("a peek shows a whole message without taking it, and outlives it") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.receive_budget = mib;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        CHECK(!b.try_peek(sb::any_peer, sb::any_tag));
        co_await fails(sb::with_timeout(b.peek(a.id(), one), 1ms), timed_out, "from 1.0 on tag 1");
        for (const std::size_t size : sizes) {
            const sb::send_request sent = a.post_send(b.id(), one, noise(size));
            const sb::preview seen = co_await b.peek(sb::any_peer, sb::any_tag);
            CHECK(seen.envelope() == sb::envelope{a.id(), one, size});
            CHECK(b.try_peek(a.id(), one).has_value());
            CHECK(same(b.try_recv(a.id(), one).value_or(sb::message()).bytes(), noise(size)));
            CHECK(!b.try_recv(a.id(), one));
            CHECK(same(seen.bytes(), noise(size)));
        }
    });
}

TEST_CASE("a name that has no address fails at once, twice running") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.job_size = 2;
        sb::endpoint& a = net.add();
        for (const char* text : std::array{"1.1", "1.1", "1.2", "9.0"}) {
            const sb::name nobody = sb::parse_name(text);
            CHECK(a.post_send(nobody, one, "").done());
            const sb::error cause =
                co_await fails(a.send(nobody, one, ""), addressee_unknown, text);
            CHECK(cause.peer() == nobody);
        }
        co_await fails(a.recv({1, 2}, one), addressee_unknown, "2 ranks");
        co_await fails(a.recv({1, -2}, one), invalid_argument);
        co_await fails(a.enqueue(sb::any_peer, one, ""), invalid_argument, "*.*");
    });
}

TEST_CASE("a task that only ever messages itself lets the others run") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        const auto busy = [&]() -> sb::task<> {
            for (;;) {
                co_await a.send(a.id(), one, "");
                co_await a.recv(a.id(), one);
            }
        };
        co_await fails(sb::with_timeout(busy(), 1ms), timed_out);
    });
}

}  // namespace test
