#include <string>
#include <vector>

#include <sideband/core/combine.hpp>
#include <sideband/io/socket.hpp>

#include "support/cluster.hpp"
#include "support/lowered_limit.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using enum sb::errc;

/// Every pair of the first `count` ranks sends both ways, all at the same moment.
sb::task<> all_to_all(cluster& net, int count, std::size_t messages, std::size_t size) {
    std::vector<sb::task<>> tasks;
    for (int from = 0; from < count; ++from) {
        for (int to = 0; to < count; ++to) {
            if (from == to) continue;
            tasks.push_back(send_series(net[from], net[to].id(), one, messages, size));
            tasks.push_back(receive_series(net[to], net[from].id(), one, messages, size));
        }
    }
    co_await sb::when_all(tasks);
}

sb::task<> dial_at_once(cluster& net) {
    constexpr int count = 8;
    for (int rank = 0; rank < count; ++rank) net.add();
    co_await all_to_all(net, count, 3, 10);
    for (int rank = 0; rank < count; ++rank) CHECK(net[rank].connections() == count - 1);
}

/// Where something has listened, and nothing does now.
sb::io::address vacant_address(cluster& net) {
    return sb::io::listener(net.loop.backend(), sb::io::parse_address(net.loopback()))
        .local_address();
}

std::size_t count_in(std::string_view text, std::string_view words) {
    std::size_t count = 0;
    for (auto at = text.find(words); at != text.npos; at = text.find(words, at + 1)) ++count;
    return count;
}

/// The hosts that an endpoint listens on, on a simulated host with several interfaces.
std::string hosts_for(std::string_view addresses, std::string_view include,
                      std::string_view exclude) {
    sb::io::simulation_options options;
    for (const auto& [name, address] : {std::pair("lo", "127.0.0.1"),
                                        {"eth0", "192.0.2.1"},
                                        {"eth0", "fe80::1"},
                                        {"eth1", "2001:db8::1"},
                                        {"ib0", "198.51.100.1"}}) {
        options.interfaces.push_back({name, sb::io::parse_address(address)});
    }
    cluster net(options);
    net.settings.set("interface_include", include);
    net.settings.set("interface_exclude", exclude);
    std::string hosts;
    for (const sb::io::address& each : net.add_stranger(addresses).contact().addresses) {
        const std::string text = to_string(each);
        hosts += (hosts.empty() ? "" : " ") + text.substr(0, text.rfind(':'));
    }
    return hosts;
}

}  // namespace

TEST_CASE("contacts print and parse") {
    for (const char* text : {"1.0@", "1.0@192.0.2.1:4000,[2001:db8::1]:4001",
                             "runtime.3@unix:/a,,b@c,,,127.0.0.1:1"}) {
        CHECK(to_string(sb::parse_contact(text)) == text);
    }
    CHECK(sb::parse_contact("1.0@unix:/a,,b").addresses.at(0).path == "/a,b");
    CHECK(sb::parse_contact(" 1.0 @ [::1]:1 , [::1]:2\n") ==
          sb::parse_contact("1.0@[::1]:1,[::1]:2"));
    for (const char* text :
         {"", "1.0", "[::1]:1", "one@[::1]:1", "1.*@[::1]:1", "1.0@[::1]", "1.0@x:1"}) {
        throws([&] { return sb::parse_contact(text); }, invalid_argument);
    }
    std::string endless = "1.0@";
    for (int i = 0; i < 100; ++i) endless += "[::1]:1,";
    throws([&] { return sb::parse_contact(endless); }, limit_exceeded);
}

TEST_CASE("an endpoint needs one name, a real secret and good addresses") {
    cluster net(medium::simulator);
    throws([] { return sb::secret("short"); }, invalid_argument, "16 bytes");
    throws([&] { return sb::endpoint(net.loop, sb::any_peer, net.key, "").id(); },
           invalid_argument);
    throws([&] { return net.add_stranger("nowhere").id(); }, invalid_argument, "nowhere");
}

TEST_CASE("one contact string is enough to talk both ways, and nothing is dialled before") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& server = net.add_stranger();
        sb::endpoint& client = net.add_stranger("");
        client.set_contact(to_string(server.contact()));
        co_await sb::sleep_for(1ms);
        CHECK(client.connections() == 0);
        co_await round_trip(client, server);
        CHECK(client.connections() == 1);
        CHECK(server.connections() == 1);
    });
}

TEST_CASE("every pair of eight that dial at once keeps one connection, and loses nothing") {
    for (int round = 0; round < 10; ++round) run_on_this_host(dial_at_once);
    for (std::uint64_t seed = 1; seed <= 20; ++seed) {
        CAPTURE(seed);
        cluster net({.seed = seed});
        run(net.loop, dial_at_once(net));
    }
}

TEST_CASE("a peer that cannot be reached fails the send, listing its addresses, until it can") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.connect_retries = 1;
        sb::endpoint& a = net.add_stranger();
        sb::endpoint& b = net.add_stranger();
        const sb::contact wrong{b.id(), {vacant_address(net), a.contact().addresses.at(0)}};
        a.set_contact(wrong);
        const sb::error cause = co_await fails(a.send(b.id(), one, "lost"), unreachable, "refused");
        CHECK(cause.peer() == b.id());
        CHECK(mentions(cause.what(), to_string(wrong.addresses[0])));
        CHECK(mentions(cause.what(), to_string(wrong.addresses[1]) + ": 1.0 is there instead"));

        a.set_contact(b.contact());
        co_await a.send(b.id(), one, "found");
        co_await receives(b, a.id(), one, "found");
    });
}

TEST_CASE("retries find a peer that starts late, and are bounded") {
    sb::settings chosen;
    chosen.set("log", "oob=info");
    chosen.connect_retries = 4;
    cluster net(medium::simulator, chosen);
    const auto body = [&]() -> sb::task<> {
        sb::endpoint& a = net.add_stranger();
        a.set_contact("1.1@127.0.0.1:7");
        co_await fails(a.send({1, 1}, one, ""), unreachable);
        CHECK(count_in(net.simulator().log(), "cannot reach 1.1") == 5);

        const sb::send_request sending = a.post_send({1, 1}, one, "patience");
        co_await until([&] { return count_in(net.simulator().log(), "cannot reach") == 7; });
        co_await receives(net.add_stranger("127.0.0.1:7"), a.id(), one, "patience");
    };
    run(net.loop, body());
}

TEST_CASE("addresses that give no answer do not hold up the next") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.handshake_timeout = 1h;
        net.settings.connect_stagger = 1ms;
        sb::endpoint& a = net.add_stranger();
        sb::endpoint& b = net.add_stranger();
        const sb::io::listener mute(net.loop.backend(), sb::io::parse_address(net.loopback()));
        a.set_contact(sb::contact{
            b.id(), {mute.local_address(), vacant_address(net), b.contact().addresses.at(0)}});
        co_await round_trip(a, b);
        CHECK(b.connections() == 1);
    });
}

TEST_CASE("a host that never answers is given up") {
    run_on(medium::simulator, [](cluster& net) -> sb::task<> {
        net.settings.connect_retries = 2;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        net.simulator().silence(b.contact().addresses.at(0));
        co_await fails(a.send(b.id(), one, ""), unreachable, "no answer in time");
    });
}

TEST_CASE("ping goes by name or by contact string, and says why it failed") {
    run_everywhere([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        const sb::duration by_name = co_await a.ping(b.id(), 1h);
        const std::string stranger = to_string(net.add_stranger().contact());
        const sb::duration by_contact = co_await a.ping(stranger, 1h);
        CHECK(std::min(by_name, by_contact) > 0s);
        CHECK(a.connections() + b.connections() == 0);

        const sb::io::listener mute(net.loop.backend(), sb::io::parse_address(net.loopback()));
        const sb::contact silent{{1, 7}, {mute.local_address()}};
        const sb::contact absent{{1, 7}, {vacant_address(net)}};
        co_await fails(a.ping(silent, 2ms), timed_out, "1.7");
        co_await fails(a.ping(absent, 1h), unreachable, "refused");
        co_await fails(a.ping(absent.who, 1h), addressee_unknown, "1.7");
    });
}

TEST_CASE("past the connection limit the least recently used closes, and reopens unseen") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.max_connections = 2;
        sb::endpoint& hub = net.add();
        for (int rank = 1; rank <= 3; ++rank) net.add();
        for (const int rank : std::array{1, 2, 1, 3}) co_await round_trip(hub, net[rank]);
        co_await until([&] { return net[2].connections() == 0; });
        CHECK(hub.connections() == 2);
        CHECK(net[1].connections() == 1);

        co_await round_trip(net[2], hub);
        co_await until([&] { return net[1].connections() == 0 && hub.connections() == 2; });
    });
}

TEST_CASE("the connection limit is half the limit on open files, unless it is set") {
    run_on_this_host([](cluster& net) -> sb::task<> {
        constexpr std::size_t files = 64;
        {
            const lowered_limit few(RLIMIT_NOFILE, files);
            net.add();
        }
        for (std::size_t count = 0; count <= files / 2; ++count) {
            CHECK(net[0].connections() == count);
            co_await round_trip(net[0], net.add());
        }
        co_await until([&] { return net[1].connections() == 0; });
        co_await until([&] { return net[0].connections() == files / 2; });
    });
}

TEST_CASE("endpoints with one connection each still all reach each other") {
    run_everywhere([](cluster& net) -> sb::task<> {
        net.settings.max_connections = 1;
        for (int rank = 0; rank < 4; ++rank) net.add();
        co_await all_to_all(net, 4, 50, 100);
        co_await all_to_all(net, 4, 1, (2 * mib) + 1);
        for (int rank = 0; rank < 4; ++rank) {
            co_await until([&] { return net[rank].connections() <= 1; });
        }
    });
}

TEST_CASE("sends that wait for room do not fight over the last connection") {
    sb::settings chosen;
    chosen.set("log", "oob=debug");
    chosen.max_connections = 1;
    chosen.receive_budget = 64 * kib;
    cluster net(medium::simulator, chosen);
    const auto body = [&]() -> sb::task<> {
        sb::endpoint& a = net.add();
        const sb::send_request first = a.post_send(net.add().id(), two, noise(mib));
        const sb::send_request second = a.post_send(net.add().id(), two, noise(mib));
        co_await sb::sleep_for(100ms);
        const std::string settled = net.simulator().log();
        co_await sb::sleep_for(1s);
        CHECK(count_in(net.simulator().log(), "connected") == count_in(settled, "connected"));
        for (int rank = 1; rank <= 2; ++rank) co_await receives(net[rank], a.id(), two, noise(mib));
    };
    run(net.loop, body());
}

TEST_CASE("a wildcard address stands for the interfaces that the lists allow") {
    CHECK(hosts_for("0.0.0.0", "", "") == "192.0.2.1 198.51.100.1 127.0.0.1");
    CHECK(hosts_for("::", "", "lo,ib*") == "192.0.2.1 [2001:db8::1]");
    CHECK(hosts_for("::", "eth*", "192.0.2.0/24") == "[2001:db8::1]");
    CHECK(hosts_for("::", "2001:db8::/32,lo", "") == "[2001:db8::1] 127.0.0.1");
    CHECK(hosts_for("127.0.0.1", "ib0", "lo") == "127.0.0.1");
    throws([] { return hosts_for("::", "wlan0", ""); }, invalid_argument, "wlan0");
    throws([] { return hosts_for("::", "", "eth/8"); }, invalid_argument, "interface_exclude");
    throws([] { return hosts_for("::", "192.0.2.0/33", ""); }, invalid_argument, "prefix length");
}

TEST_CASE("the host's own loopback interface is found by name") {
    run_on(medium::ipv4, [](cluster& net) -> sb::task<> {
        net.settings.set("interface_include", "lo");
        sb::endpoint& a = net.add_stranger("::");
        sb::endpoint& b = net.add_stranger("");
        for (const sb::io::address& each : a.contact().addresses) REQUIRE(each.is_loopback());
        b.set_contact(a.contact());
        co_await round_trip(b, a);
    });
}

TEST_CASE("listeners take the first free port of the range") {
    cluster net(medium::simulator);
    net.settings.set("port_range", "4000-4001");
    CHECK(net.add().contact().addresses.at(0).port == 4000);
    CHECK(net.add().contact().addresses.at(0).port == 4001);
    throws([&] { return net.add().id(); }, make_error_code(std::errc::address_in_use), "4000");
    CHECK(net.add_stranger("127.0.0.1:7").contact().addresses.at(0).port == 7);
    net.crash(net[0]);
    CHECK(net.add().contact().addresses.at(0).port == 4000);
}

}  // namespace test
