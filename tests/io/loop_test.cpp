#include <algorithm>
#include <deque>
#include <filesystem>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <sys/socket.h>

#include <sideband/core/combine.hpp>
#include <sideband/core/condition.hpp>
#include <sideband/io/socket.hpp>

#include "support/cluster.hpp"
#include "support/dice.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using enum sb::errc;

struct socket_pair {
    sb::io::socket near;
    sb::io::socket far;
};

sb::io::listener listen(cluster& net, sb::io::socket_options options = {}) {
    return {net.loop.backend(), sb::io::parse_address(net.loopback()), options};
}

sb::task<socket_pair> connect(cluster& net, sb::io::listener& door,
                              sb::io::socket_options options = {}) {
    socket_pair made;
    made.near = sb::io::socket::connect(net.loop.backend(), door.local_address(), options);
    made.far = co_await door.accept();
    co_return made;
}

int option_of(const sb::io::socket& socket, int option) {
    int value = 0;
    socklen_t size = sizeof value;
    ::getsockopt(socket.number(), SOL_SOCKET, option, &value, &size);
    return value;
}

}  // namespace

TEST_CASE("addresses print and parse") {
    for (const char* text : {"192.0.2.1:80", "[2001:db8::1]:65535", "[::]:0", "unix:/a/b c"}) {
        CHECK(to_string(sb::io::parse_address(text)) == text);
    }
    CHECK(to_string(sb::io::parse_address(" localhost:7 ")) == "127.0.0.1:7");
    CHECK(to_string(sb::io::parse_address("::1")) == "[::1]:0");
    for (const char* text : {"", "unix:", "example.org:80", "1.2.3:4", "1.2.3.4:", "1.2.3.4:65536",
                             "1.2.3.4:-1", "[::1", "[::1]80"}) {
        throws([&] { return sb::io::parse_address(text); }, invalid_argument, text);
    }
    const sb::io::address network = sb::io::parse_address("192.0.2.128");
    CHECK(sb::io::parse_address("192.0.2.255").is_within(network, 25));
    CHECK(!sb::io::parse_address("192.0.2.127").is_within(network, 25));
    CHECK(!sb::io::parse_address("::1").is_within(network, 0));
}

TEST_CASE("timers expire in order of deadline and then of starting, unless stopped") {
    struct alarm final : sb::io::timer {
        void expire() noexcept override { rung->push_back(key); }

        std::pair<sb::time_point, int> key;
        std::vector<decltype(key)>* rung = nullptr;
    };
    dice chance(1);
    sb::io::timer_queue queue;
    std::vector<alarm> alarms(300);
    std::vector<decltype(alarm::key)> rung;
    for (int i = 0; i < 2000; ++i) {
        alarm& next = alarms[chance.below(alarms.size())];
        next.key = {sb::time_point(chance.microseconds(8)), i};
        next.rung = &rung;
        queue.start(next, next.key.first);
        if (chance.one_in(3)) alarms[chance.below(alarms.size())].stop();
    }
    const auto running = std::ranges::count_if(alarms, &alarm::running);
    queue.expire_until(sb::time_point(1s));
    CHECK(std::ssize(rung) == running);
    CHECK(std::ranges::is_sorted(rung));
    CHECK(queue.next_deadline() == sb::never);
}

TEST_CASE("a sleep does not end before its deadline") {
    run_everywhere([](cluster& net) -> sb::task<> {
        const sb::time_point deadline = net.loop.now() + 2ms;
        co_await sb::sleep_until(deadline);
        CHECK(net.loop.now() >= deadline);
    });
}

TEST_CASE("a loop that nothing can wake says so, and can run again") {
    const auto stuck = []() -> sb::task<> {
        sb::condition never_notified;
        co_await never_notified.wait();
    };
    for (const medium on : {medium::simulator, medium::ipv4}) {
        cluster net(on);
        throws([&] { net.loop.run(stuck()); }, deadlock);
        throws([&] { net.loop.run(stuck()); }, deadlock);
    }
}

TEST_CASE("a socket carries bytes intact, and then its end") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::io::listener door = listen(net);
        socket_pair pair = co_await connect(net, door);
        sb::buffer room(8 * mib);
        co_await fails(sb::with_timeout(pair.far.read_exactly(room.bytes()), 1ms), timed_out);
        co_await sb::when_all(pair.near.write_all(noise(room.size())),
                              pair.far.read_exactly(room.bytes()));
        CHECK(same(room.bytes(), noise(room.size())));

        pair.near.stop_sending();
        co_await fails(pair.far.read_exactly(room.bytes()),
                       make_error_code(std::errc::connection_reset));
    });
}

TEST_CASE("a listener holds its port until it is destroyed") {
    run_everywhere([](cluster& net) -> sb::task<> {
        std::optional<sb::io::listener> door(listen(net));
        const sb::io::address where = door->local_address();
        throws([&] { return sb::io::listener(net.loop.backend(), where); },
               make_error_code(std::errc::address_in_use), to_string(where));
        co_await fails(sb::with_timeout(door->accept(), 1ms), timed_out);

        door.reset();
        const auto call = [&]() -> sb::task<> {
            auto caller = sb::io::socket::connect(net.loop.backend(), where);
            co_await caller.write_all(noise(1));
        };
        co_await fails(call(), make_error_code(std::errc::connection_refused));
    });
}

TEST_CASE("far more waits than the ring has entries are woken or cancelled") {
    run_everywhere([](cluster& net) -> sb::task<> {
        constexpr std::size_t count = 300;
        sb::io::listener door = listen(net);
        std::deque<socket_pair> pairs;
        while (pairs.size() < count) pairs.push_back(co_await connect(net, door));
        sb::buffer room(count);
        const auto read_all = [&] {
            std::vector<sb::task<>> reads;
            reads.reserve(count);
            for (std::size_t i = 0; i < count; ++i) {
                reads.push_back(pairs[i].far.read_exactly(room.bytes().subspan(i, 1)));
            }
            return sb::when_all(std::move(reads));
        };
        const auto write_all = [&]() -> sb::task<> {
            co_await sb::sleep_for(2ms);
            for (std::size_t i = 0; i < count; ++i) co_await pairs[i].near.write_all(noise(1, i));
        };
        co_await fails(sb::with_timeout(read_all(), 2ms), timed_out);
        co_await sb::when_all(read_all(), write_all());
        CHECK(same(room.bytes(), noise(count)));
    });
}

TEST_CASE("both ends of a socket have the buffers asked for, and close on exec") {
    run_on(medium::ipv4, [](cluster& net) -> sb::task<> {
        const sb::io::socket_options options{20'000, 30'000};
        sb::io::listener door = listen(net, options);
        const socket_pair pair = co_await connect(net, door, options);
        for (const sb::io::socket* each : {&pair.near, &pair.far}) {
            // Linux doubles them, to allow for its bookkeeping.
            CHECK(option_of(*each, SO_SNDBUF) == 40'000);
            CHECK(option_of(*each, SO_RCVBUF) == 60'000);
            CHECK(::fcntl(each->number(), F_GETFD) == FD_CLOEXEC);
        }
    });
}

TEST_CASE("closing with input unread resets the connection") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::io::listener door = listen(net);
        socket_pair pair = co_await connect(net, door);
        co_await pair.near.write_all(noise(100));
        co_await until([&] { return pair.near.unacknowledged() == 0; });
        pair.far = {};
        const auto written = co_await sb::as_result(pair.near.write_all(noise(max_noise)));
        CHECK((written.code() == std::errc::connection_reset ||
               written.code() == std::errc::broken_pipe));
    });
}

TEST_CASE("what is sent into a simulated reset is never acknowledged") {
    run_on(medium::simulator, [](cluster& net) -> sb::task<> {
        sb::io::listener door = listen(net);
        socket_pair pair = co_await connect(net, door);
        net.simulator().reset_connections();
        co_await pair.near.write_all(noise(1));
        co_await sb::sleep_for(1s);
        CHECK(pair.near.unacknowledged() == 1);
    });
}

TEST_CASE("a loop is torn down to no ring and rebuilt, and its waits carry on") {
    run_on(medium::ipv4, [](cluster& net) -> sb::task<> {
        const auto count_rings = [kind = net.loop.backend().name() == "epoll" ? "eventpoll"
                                                                              : "io_uring"] {
            return std::ranges::count_if(
                std::filesystem::directory_iterator("/proc/self/fd"), [&](const auto& each) {
                    return mentions(std::filesystem::read_symlink(each).native(), kind);
                });
        };
        const auto tear_down = [&](sb::io::socket& writer) -> sb::task<> {
            co_await sb::sleep_for(5ms);
            CHECK(count_rings() == 1);
            const sb::time_point before = net.loop.now();
            net.loop.while_torn_down([&] {
                CHECK(count_rings() == 0);
                std::this_thread::sleep_for(1s);
            });
            CHECK(net.loop.now() - before < 1s);
            co_await sb::sleep_for(5ms);
            co_await writer.write_all(noise(1));
        };
        sb::io::listener door = listen(net);
        socket_pair pair = co_await connect(net, door);
        std::array<std::byte, 1> got{};
        co_await sb::when_all(pair.far.read_exactly(got), sb::sleep_for(20ms),
                              tear_down(pair.near));
        CHECK(got[0] == noise(1)[0]);
    });
}

}  // namespace test
