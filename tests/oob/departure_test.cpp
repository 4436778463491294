#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sideband/core/combine.hpp>

#include "support/cluster.hpp"
#include "support/registrar.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using enum sb::errc;

/// A forked process that runs `body`, and then lingers until it is killed.
class child_process {
public:
    template <class Body>
    explicit child_process(Body body) : pid_(::fork()) {
        if (pid_ != 0) return;
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        try {
            body();
        } catch (...) {
            ::_exit(1);
        }
        for (;;) ::pause();
    }

    child_process(child_process&&) = delete;
    ~child_process() { kill(); }

    void kill() {
        if (pid_ <= 0) return;
        ::kill(pid_, SIGKILL);
        ::waitpid(std::exchange(pid_, 0), nullptr, 0);
    }

private:
    pid_t pid_;
};

/// Runs `body` as 1.9 in a process of its own, which knows how to reach `parent`.
child_process fork_peer(const cluster& net, const sb::endpoint& parent,
                        sb::task<> (*body)(sb::endpoint&, sb::name)) {
    return child_process([&] {
        sb::settings small;
        small.transport = *net.settings.transport;
        small.receive_budget = mib;
        sb::io::loop loop(small);
        sb::endpoint self(loop, {1, 9}, net.key, "");
        self.set_contact(parent.contact());
        loop.run(body(self, parent.id()));
        for (;;) ::pause();
    });
}

/// The descriptors that a program started now would have.
std::string inherited_descriptors() {
    std::FILE* const listing = ::popen("ls /proc/self/fd", "r");
    std::string text(4096, '\0');
    text.resize(std::fread(text.data(), 1, text.size(), listing));
    CHECK(::pclose(listing) == 0);
    return text;
}

/// Makes ranks 0 and 1 talk, and then has 0 park their connection for the sake of rank 2.
sb::task<> park_first_pair(cluster& net) {
    co_await round_trip(net[0], net[1]);
    co_await round_trip(net[0], net[2]);
    co_await until([&] { return net[1].connections() == 0 && net[0].connections() == 1; });
}

}  // namespace

TEST_CASE("a peer that leaves is lost only after its last message") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::departure_stream gone = b.departures();
        sb::buffer room(1);
        sb::recv_request in_vain = b.post_recv(a.id(), two, room.bytes());
        co_await send_series(a, b.id(), one, 100, 1000);
        co_await a.close();

        const sb::name left = co_await gone.next();
        CHECK(left == a.id());
        co_await fails(in_vain, peer_lost, "1.0");
        co_await receive_series(b, a.id(), one, 100, 1000);
        const sb::error cause = co_await fails(b.recv(a.id(), one), peer_lost, "has left");
        CHECK(cause.peer() == a.id());
        co_await fails(b.send(a.id(), one, ""), peer_lost, "1.0");
        co_await fails(b.peek(a.id(), one), peer_lost, "1.0");
        co_await fails(b.recv_persistent(a.id(), one).next(), peer_lost, "1.0");
        CHECK(!b.try_recv(a.id(), one));
        co_await b.close();
    });
}

TEST_CASE("close delivers what is queued to a slow reader, with its own input unread") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.receive_budget = mib;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        std::vector<sb::send_request> posted(40);
        for (std::size_t i = 0; i < posted.size(); ++i) {
            posted[i] = a.post_send(b.id(), one, noise(200 * kib, i));
        }
        const auto leave = [&]() -> sb::task<> {
            co_await a.close();
            net.crash(a);
        };
        const auto read_slowly = [&, from = a.id()]() -> sb::task<> {
            for (std::size_t i = 0; i < posted.size(); ++i) {
                const sb::send_request unread = b.post_send(from, two, noise(1000));
                co_await sb::sleep_for(200us);
                co_await receives(b, from, one, noise(200 * kib, i));
            }
        };
        co_await round_trip(a, b);
        co_await sb::when_all(leave(), read_slowly());
        co_await sb::when_all(posted);
    });
}

TEST_CASE("close says what it could not deliver") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.receive_budget = 64 * kib;
        sb::endpoint& full = net.add();
        sb::endpoint& impatient = net.add();
        sb::endpoint& patient = net.add();
        sb::send_request first = impatient.post_send(full.id(), one, noise(mib));
        co_await fails(sb::with_timeout(impatient.close(), 2ms), timed_out, "bytes for 1.0");
        co_await fails(first, closed);

        sb::send_request second = patient.post_send(full.id(), one, noise(mib));
        co_await stalled(patient, full);
        const auto crash = [&]() -> sb::task<> { co_return net.crash(full); };
        co_await fails(sb::when_all(patient.close(), crash()), peer_lost, "bytes for 1.0");
        co_await fails(second, peer_lost);
    });
}

TEST_CASE("two that close with sends that neither will receive do not wait for each other") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.receive_budget = 64 * kib;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        const sb::send_request there = a.post_send(b.id(), one, noise(mib));
        const sb::send_request back = b.post_send(a.id(), one, noise(mib));
        co_await stalled(a, b);
        co_await sb::when_all(sb::as_result(a.close()), sb::as_result(b.close()));
        CHECK(there.done());
        CHECK(back.done());
    });
}

TEST_CASE("after close, everything fails with closed") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        const sb::name other = net.add().id();
        sb::inbox box = a.recv_persistent(other, two);
        sb::departure_stream gone = a.departures();
        const auto close_later = [&]() -> sb::task<> {
            co_await sb::sleep_for(1ms);
            co_await a.close();
        };
        for (int round = 0; round < 2; ++round) {
            co_await sb::when_all(fails(a.recv(other, one), closed), fails(box.next(), closed),
                                  fails(a.peek(other, one), closed), fails(gone.next(), closed),
                                  close_later());
        }
        co_await fails(a.send(other, one, ""), closed);
        co_await fails(a.flush(), closed);
        co_await fails(a.ping(other, 1h), closed);
        co_await fails(net[1].ping(a.id(), 1h), unreachable);
    });
}

TEST_CASE("a wildcard receive fails once all the others have gone, and never in a job of one") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint alone(net.loop, {2, 0}, net.key, "", {.job_size = 1});
        co_await fails(sb::with_timeout(alone.recv(sb::any_peer, one), 1ms), timed_out);

        net.job_size = 3;
        sb::endpoint& at = net.add();
        sb::departure_stream gone = at.departures();
        sb::buffer room(1);
        sb::recv_request waiting = at.post_recv(sb::any_peer, one, room.bytes());
        for (int rank = 1; rank <= 2; ++rank) {
            co_await round_trip(net.add(), at);
            CHECK(!waiting.done());
            net.crash(net[rank]);
            const sb::name left = co_await gone.next();
            CHECK(left.rank == rank);
        }
        co_await fails(waiting, peer_lost, "1.2");
        co_await fails(gone.next(), peer_lost);
    });
}

TEST_CASE("a message cut short by a crash fails only a receive whose memory it has touched") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& at = net.add();
        sb::endpoint& doomed = net.add();
        sb::endpoint& healthy = net.add();
        sb::buffer room(24 * mib);
        sb::recv_request filling = at.post_recv(sb::any_peer, one, room.bytes());
        const sb::send_request first = doomed.post_send(at.id(), one, noise(room.size()));
        const sb::send_request second = doomed.post_send(at.id(), two, noise(room.size()));
        const auto crash_then_send = [&]() -> sb::task<> {
            co_await until([&] { return room.data()[0] != std::byte{0}; });
            net.crash(doomed);
            co_await fails(filling, peer_lost, "1.1");
            co_await healthy.send(at.id(), two, "whole");
        };
        co_await sb::when_all(receives(at, sb::any_peer, two, "whole"), crash_then_send());
        CHECK(at.unreceived_bytes() == 0);
    });
}

TEST_CASE("flush reports enqueued messages that were lost with their receiver") {
    run_on(medium::simulator, [](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await round_trip(a, b);
        // The socket takes 256 KiB, and the rest stays with the sender.
        for (int i = 0; i < 10; ++i) co_await a.enqueue(b.id(), one, noise(30 * kib));
        net.crash(b);
        co_await fails(a.flush(), peer_lost, "bytes for 1.1");
        co_await a.flush();
    });
}

TEST_CASE("the end of a peer whose connection is parked is noticed") {
    run_on(medium::simulator, [](cluster& net) -> sb::task<> {
        net.settings.max_connections = 1;
        for (int rank = 0; rank < 3; ++rank) net.add();
        co_await park_first_pair(net);
        co_await fails(sb::with_timeout(net[0].recv({1, 1}, one), 10s), timed_out);
        net.crash(net[1]);
        co_await fails(net[0].recv({1, 1}, one), peer_lost, "1.1");
    });
}

TEST_CASE("a parked peer that has given us up is not waited for") {
    run_on(medium::simulator, [](cluster& net) -> sb::task<> {
        net.settings.max_connections = 1;
        for (int rank = 0; rank < 3; ++rank) net.add();
        co_await park_first_pair(net);
        net[1].station().notice_departure({1, 0}, "was taken for dead");
        co_await fails(net[0].recv({1, 1}, one), peer_lost, "1.1");
    });
}

TEST_CASE("news of a peer's end does not overtake the messages on a new connection") {
    for (std::uint64_t seed = 1; seed <= 10; ++seed) {
        CAPTURE(seed);
        registrar daemons;
        cluster net({.seed = seed});
        net.settings.max_connections = 1;
        for (int rank = 0; rank < 3; ++rank) daemons.enrol(net.add_stranger());
        const auto body = [&]() -> sb::task<> {
            co_await park_first_pair(net);
            const sb::send_request redial = net[1].post_send({1, 0}, two, "");
            co_await until([&] { return net[0].connections() == 2; });
            co_await net[0].send({1, 1}, one, "last words");
            net[1].station().notice_departure({1, 0}, "has exited");
            co_await receives(net[1], {1, 0}, one, "last words");
            co_await fails(net[1].recv({1, 0}, one), peer_lost, "has exited");
        };
        run(net.loop, body());
    }
}

TEST_CASE("a killed process fails those who wait on it or send to it, naming it") {
    run_on_this_host([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        child_process child = fork_peer(net, a, [](sb::endpoint& self, sb::name to) -> sb::task<> {
            for (std::size_t i = 0; i < 100; ++i) co_await self.send(to, one, noise(100, i));
        });
        const sb::name peer{1, 9};
        co_await receive_series(a, peer, one, 100, 100);
        sb::send_request sending = a.post_send(peer, one, noise(max_noise));
        sb::buffer room(1);
        sb::recv_request waiting = a.post_recv(peer, one, room.bytes());
        child.kill();
        const sb::error cause = co_await fails(waiting, peer_lost, "1.9");
        CHECK(cause.peer() == peer);
        co_await fails(sending, peer_lost, "1.9");
        co_await fails(a.send(peer, one, ""), peer_lost, "1.9");
    });
}

TEST_CASE("a process that is killed while it floods delivers a prefix with no gap") {
    run_on_this_host([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        child_process child = fork_peer(net, a, [](sb::endpoint& self, sb::name to) {
            return send_series(self, to, one, 1'000'000, 5000);
        });
        std::size_t count = 0;
        auto got = co_await sb::as_result(a.recv({1, 9}, one));
        while (got && same(got->bytes(), noise(5000, count))) {
            if (++count == 1000) child.kill();
            got = co_await sb::as_result(a.recv({1, 9}, one));
        }
        CHECK(count >= 1000);
        CHECK(got.code() == peer_lost);
    });
}

TEST_CASE("fork and exec during traffic harm nothing, and no descriptor crosses an exec") {
    const std::string before = inherited_descriptors();
    cluster net(medium::ipv4);
    sb::endpoint& a = net.add();
    sb::endpoint& b = net.add();
    const auto body = [&]() -> sb::task<> {
        sb::scope traffic(net.loop);
        traffic.spawn(send_series(a, b.id(), one, 200, 100 * kib));
        traffic.spawn(receive_series(b, a.id(), one, 200, 100 * kib));
        co_await round_trip(a, b);
        CHECK(inherited_descriptors() == before);
        const child_process holder_of_our_sockets([] {});
        co_await traffic.join();

        const sb::contact former = a.contact();
        net.crash(a);
        co_await fails(b.recv(former.who, one), peer_lost);
        co_await fails(b.ping(former, 1h), unreachable, "refused");
    };
    run(net.loop, body());
}

}  // namespace test
