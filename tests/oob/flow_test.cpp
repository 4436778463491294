#include <vector>

#include <sideband/core/combine.hpp>
#include <sideband/core/unpack.hpp>

#include "support/cluster.hpp"
#include "support/dice.hpp"

// Cancellation and back-pressure.
namespace test {
namespace {

using namespace std::chrono_literals;
using enum sb::errc;

/// More than any socket's buffers hold, so that it is seen while under way.
constexpr std::size_t large = 24 * mib;

sb::task<> begun(const sb::buffer& room) {
    co_await until([&] { return room.data()[0] != std::byte{0}; });
}

/// Gives the next number, or nothing if this try was cancelled.
sb::task<std::optional<int>> try_next(sb::endpoint& at, dice& chance) {
    const sb::duration limit = chance.microseconds(7);
    if (chance.one_in(3)) {
        sb::buffer room(8);
        sb::recv_request posted = at.post_recv(sb::any_peer, one, room.bytes());
        if (!posted.done()) co_await sb::sleep_for(limit);
        if (posted.cancel()) co_return std::nullopt;
        const sb::envelope got = co_await posted;
        co_return sb::unpack<int>(room.bytes().first(got.size));
    }
    const auto got = co_await sb::as_result(sb::with_timeout(at.recv(sb::any_peer, one), limit));
    if (got.code() == timed_out) co_return std::nullopt;
    co_return sb::unpack<int>(*got);
}

sb::task<> count_under_cancels(cluster& net) {
    constexpr int count = 100'000;
    sb::endpoint& a = net.add();
    sb::endpoint& b = net.add();
    dice chance(1);
    int next = 0;
    int misses = 0;
    const auto send_all = [&]() -> sb::task<> {
        for (int i = 0; i < count; ++i) {
            co_await a.enqueue(b.id(), one, sb::pack(i));
            // Letting the receiver catch up makes its timeouts race with arrivals.
            if (chance.one_in(50)) co_await until([&] { return next > i; });
        }
    };
    const auto receive_all = [&]() -> sb::task<> {
        while (next < count) {
            const std::optional<int> got = co_await try_next(b, chance);
            if (got && *got != next) FAIL("expected " << next << " but got " << *got);
            ++(got ? next : misses);
        }
    };
    co_await sb::when_all(send_all(), receive_all());
    co_await round_trip(a, b);
    CHECK(!b.try_recv(sb::any_peer, sb::any_tag));
    CHECK(misses > 0);
}

}  // namespace

TEST_CASE("100,000 numbered messages come once each, in order, under timeouts and cancels") {
    run_on(medium::simulator, count_under_cancels);
    run_on_this_host(count_under_cancels);
}

TEST_CASE("a receive that is cancelled, dropped or timed out consumes nothing") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::buffer room("....");
        sb::recv_request posted = b.post_recv(a.id(), one, room.bytes());
        CHECK(posted.cancel());
        co_await fails(posted, cancelled, "from 1.0 on tag 1");
        posted = b.post_recv(a.id(), one, room.bytes());
        posted = {};
        const sb::error late =
            co_await fails(sb::with_timeout(b.recv(a.id(), one), 1ms), timed_out);
        CHECK(late.peer() == a.id());

        co_await a.send(b.id(), one, "kept");
        co_await receives(b, a.id(), one, "kept");
        CHECK(room.text() == "....");
    });
}

TEST_CASE("a race between receives keeps each message that it took") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await round_trip(a, b);
        co_await a.enqueue(b.id(), one, "");
        co_await a.enqueue(b.id(), two, "");
        const auto [first, second] = co_await sb::race(b.recv(a.id(), one), b.recv(a.id(), two));
        co_await round_trip(a, b);
        CHECK(first.has_value() != b.try_recv(a.id(), one).has_value());
        CHECK(second.has_value() != b.try_recv(a.id(), two).has_value());
    });
}

TEST_CASE("all the receives on a peer and tag can be cancelled together") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::buffer room(1);
        sb::recv_request first = b.post_recv(a.id(), one, room.bytes());
        sb::recv_request second = b.post_recv(a.id(), one, room.bytes());
        const sb::recv_request other_tag = b.post_recv(a.id(), two, room.bytes());
        const sb::recv_request wider = b.post_recv(sb::any_peer, one, room.bytes());
        CHECK(b.cancel_receives(a.id(), one) == 2);
        co_await fails(first, cancelled);
        co_await fails(second, cancelled);
        CHECK(b.cancel_receives(sb::any_peer, sb::any_tag) == 2);
    });
}

TEST_CASE("cancelling receives together reaches one whose message has only been announced") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.receive_budget = mib;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        const sb::send_request sending = a.post_send(b.id(), one, noise(2 * mib));
        co_await round_trip(a, b);
        sb::buffer room(2 * mib);
        sb::recv_request matched = b.post_recv(a.id(), one, room.bytes());
        sb::recv_request waiting = b.post_recv(a.id(), one, room.bytes());
        CHECK(b.cancel_receives(a.id(), one) == 2);
        co_await fails(matched, cancelled);
        co_await fails(waiting, cancelled);
        co_await receives(b, a.id(), one, noise(2 * mib));
    });
}

TEST_CASE("a receive that has begun to fill finishes, unless it is dropped") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        const sb::send_request first = a.post_send(b.id(), one, noise(large, 1));
        sb::buffer room(large);
        sb::recv_request filling = b.post_recv(a.id(), one, room.bytes());
        co_await begun(room);
        CHECK(!filling.done());
        CHECK(!filling.cancel());
        co_await filling;
        CHECK(same(room.bytes(), noise(large, 1)));

        const sb::send_request second = a.post_send(b.id(), one, noise(large, 2));
        room.data()[0] = std::byte{0};
        filling = b.post_recv(a.id(), one, room.bytes());
        co_await begun(room);
        CHECK(!filling.done());
        filling = {};
        room = {};
        co_await receives(b, a.id(), one, noise(large, 2));
    });
}

TEST_CASE("a send that is cancelled half way is withdrawn whole") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::buffer bytes(noise(large));
        sb::buffer room(large);
        sb::send_request sending = a.post_send(b.id(), one, bytes.bytes());
        sb::recv_request filling = b.post_recv(a.id(), one, room.bytes());
        co_await begun(room);
        CHECK(sending.cancel());
        bytes = {};
        co_await fails(sending, cancelled, "to 1.1 on tag 1");

        co_await a.send(b.id(), one, "next");
        const sb::envelope got = co_await filling;
        CHECK(sb::to_text(room.bytes().first(got.size)) == "next");
        CHECK(b.unreceived_bytes() == 0);
    });
}

TEST_CASE("a send that is cancelled too late is delivered whole, without its memory") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.socket_send_buffer = 64 * kib;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await round_trip(a, b);
        sb::buffer bytes(noise(mib));
        sb::send_request sending = a.post_send(b.id(), one, bytes.bytes());
        CHECK(!sending.done());
        CHECK(!sending.cancel());
        bytes = {};
        co_await sending;
        co_await receives(b, a.id(), one, noise(mib));
    });
}

TEST_CASE("a flood suspends its sender within the budget, holds up no other tag, and drains") {
    run_everywhere([](cluster& net) -> sb::task<> {
        constexpr std::size_t budget = 256 * kib;
        net.settings.receive_budget = budget;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        for (const std::size_t size : std::array<std::size_t, 3>{0, 1000, 40 * kib}) {
            const std::size_t count = 3 * budget / sb::oob::cost_of(size);
            sb::scope flood(net.loop);
            flood.spawn(send_series(a, b.id(), one, count, size));
            co_await stalled(a, b);
            CHECK(!flood.empty());
            CHECK(b.unreceived_bytes() > budget / 2);
            CHECK(b.unreceived_bytes() <= budget);

            co_await a.send(b.id(), two, "with no receive waiting");
            co_await receives(b, a.id(), two, "with no receive waiting");
            co_await receive_series(b, a.id(), one, count, size);
            co_await flood.join();
            CHECK(b.unreceived_bytes() == 0);
        }
    });
}

TEST_CASE("a flood that was paused stays so until much of it has drained") {
    run_everywhere([](cluster& net) -> sb::task<> {
        constexpr std::size_t budget = 256 * kib;
        net.settings.receive_budget = budget;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::scope flood(net.loop);
        flood.spawn(send_series(a, b.id(), one, 3000, 8));
        co_await stalled(a, b);
        const std::size_t full = b.unreceived_bytes();
        for (int taken = 0; taken < 100; ++taken) co_await b.recv(a.id(), one);
        co_await stalled(a, b);
        CHECK(b.unreceived_bytes() == full - (100 * sb::oob::cost_of(8)));
        for (int taken = 100; taken < 3000; ++taken) co_await b.recv(a.id(), one);
        co_await flood.join();
    });
}

TEST_CASE("a waiting receive gets its message when many floods have taken the whole budget") {
    run_everywhere([](cluster& net) -> sb::task<> {
        constexpr std::size_t budget = 64 * kib;
        net.settings.receive_budget = budget;
        sb::endpoint& at = net.add();
        sb::scope floods(net.loop);
        for (int rank = 1; rank <= 4; ++rank) {
            sb::endpoint& from = net.add();
            for (int label = 10; label < 20; ++label) {
                floods.spawn(send_series(from, at.id(), sb::tag{label}, 1000, 100));
            }
        }
        for (int rank = 1; rank <= 4; ++rank) co_await stalled(net[rank], at);
        CHECK(at.unreceived_bytes() <= budget);
        co_await sb::when_all(net[1].send(at.id(), one, noise(2 * mib)),
                              receives(at, sb::any_peer, one, noise(2 * mib)));
        CHECK(at.unreceived_bytes() <= budget);
    });
}

TEST_CASE("a persistent receive lets a message past the budget only while it is awaited") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.receive_budget = 64 * kib;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::inbox box = b.recv_persistent(a.id(), one);
        sb::send_request sending = a.post_send(b.id(), one, noise(mib));
        co_await stalled(a, b);
        CHECK(!sending.done());
        CHECK(b.unreceived_bytes() == 0);
        const sb::message got = co_await box.next();
        CHECK(same(got.bytes(), noise(mib)));
        co_await sending;
    });
}

TEST_CASE("a suspended send can be withdrawn, and those behind it go on") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.receive_budget = 64 * kib;
        sb::endpoint& a = net.add();
        for (sb::endpoint* to : std::array{&net.add(), &a}) {
            sb::send_request stuck = a.post_send(to->id(), one, noise(mib));
            sb::send_request behind = a.post_send(to->id(), one, "behind");
            co_await fails(sb::with_timeout(a.enqueue(to->id(), one, "lost"), 1ms), timed_out);
            co_await fails(sb::with_timeout(stuck, 1ms), timed_out);
            co_await behind;
            co_await receives(*to, a.id(), one, "behind");
            co_await round_trip(a, *to);
            CHECK(!to->try_peek(a.id(), one));
        }
    });
}

}  // namespace test
