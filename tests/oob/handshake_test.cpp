#include <deque>
#include <string>

#include <sys/resource.h>

#include <sideband/core/combine.hpp>
#include <sideband/core/unpack.hpp>
#include <sideband/io/socket.hpp>
#include <sideband/oob/rpc.hpp>

#include "support/cluster.hpp"
#include "support/registrar.hpp"

// Each test makes its own listener, and then calls it in ways that no endpoint would.
namespace test {
namespace {

using namespace std::chrono_literals;
using enum sb::errc;
using sb::oob::frame_kind;

constexpr std::size_t note_size = 96;

template <class... Numbers>
std::string little_endian(Numbers... numbers) {
    sb::buffer bytes((sizeof(Numbers) + ... + std::size_t{0}));
    [[maybe_unused]] std::byte* to = bytes.data();
    ((to = sb::detail::store_little(to, numbers)), ...);
    return std::string(bytes.text());
}

std::string frame(frame_kind kind, std::size_t length, std::string_view payload = {}) {
    const std::uint64_t header = (std::uint64_t{one.value} << 32U) | (length << 8U);
    return little_endian(header | static_cast<std::uint8_t>(kind)) + std::string(payload);
}

template <class... Values>
std::string control(frame_kind kind, Values... values) {
    return frame(kind, 8 * sizeof...(values), little_endian(static_cast<std::uint64_t>(values)...));
}

/// The same frame on the topic of requests: the service channel's tag 0.
std::string as_request(std::string bytes) {
    bytes[0] = static_cast<char>(bytes[0] | 0x80);
    return bytes.replace(4, 4, 4, '\0');
}

struct roll_call {
    static constexpr std::string_view command = "test.roll";
    using reply = int;
};

/// A bare socket to an endpoint. It spells out the handshake, which pins the wire format too.
class caller {
public:
    caller(cluster& net, const sb::endpoint& to)
        : key_(&net.key),
          to_(to.id()),
          socket_(sb::io::socket::connect(net.loop.backend(), to.contact().addresses.at(0))) {}

    sb::task<> say(std::string bytes) {
        said += bytes;
        co_await socket_.write_all(sb::to_bytes(bytes));
    }

    sb::task<std::string> hear(std::size_t size) {
        sb::buffer room(size);
        co_await socket_.read_exactly(room.bytes());
        co_return std::string(room.text());
    }

    /// Ends when the endpoint has hung up.
    sb::task<> dropped() {
        const auto heard = co_await sb::as_result(hear(64 * kib));
        CHECK(heard.code() == std::errc::connection_reset);
    }

    /// Sends the next note as `self`, and gives the answer in the one that comes back.
    sb::task<std::uint32_t> exchange_notes(sb::name self) {
        const std::string body =
            "SIDEBAND" + little_endian(1, 0, self.bits(), to_.bits(), std::uint64_t{7}, 0ULL) +
            "a nonce of 16 by";
        const sb::secret::signature ours = key_->sign(sb::to_bytes(last_signature_ + body));
        co_await say(body + std::string(sb::to_text(ours)));
        const std::string theirs = co_await hear(note_size);
        last_signature_ = theirs.substr(body.size());
        co_return sb::detail::load_little<std::uint32_t>(sb::to_bytes(theirs).data() + 12);
    }

    sb::task<> join_as(sb::name self) {
        co_await exchange_notes(self);
        const std::uint32_t verdict = co_await exchange_notes(self);
        CHECK(verdict == 0);
        const sb::buffer greeting = sb::pack(std::uint64_t{0}, to_string(self) + '@');
        co_await say(frame(frame_kind::greeting, greeting.size(), greeting.text()));
    }

    std::string said;

private:
    const sb::secret* key_;
    sb::name to_;
    sb::io::socket socket_;
    std::string last_signature_ = std::string(sb::secret::size, '\0');
};

/// Checks that a peer that was connected still is, and that a new one gets in.
sb::task<> carries_on(cluster& net) {
    co_await round_trip(net[1], net[0]);
    co_await round_trip(net.add(), net[0]);
    CHECK(!net[0].try_peek(sb::any_peer, sb::any_tag));
}

sb::task<> set_up(cluster& net) {
    net.add();
    co_await round_trip(net.add(), net[0]);
}

void allow_descriptors(rlim_t count) {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::max(limit.rlim_cur, count);
    REQUIRE(::setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

}  // namespace

TEST_CASE("callers that speak something else are dropped at once, and only they") {
    run_unencrypted([](cluster& net) -> sb::task<> {
        net.settings.handshake_timeout = 1h;
        co_await set_up(net);
        const std::array<std::string, 5> openings{
            "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
            std::string(sb::to_text(noise(1000))),
            std::string(16, '\xff'),
            "SIDEBAND" + little_endian(1) + std::string(200, '\xff'),
            control(frame_kind::begin, sb::oob::max_message_size),
        };
        for (const std::string& opening : openings) {
            caller stranger(net, net[0]);
            co_await stranger.say(opening);
            co_await stranger.dropped();
        }
        co_await carries_on(net);
    });
}

TEST_CASE("a wrong secret is refused, and named on both sides") {
    sb::settings chosen;
    chosen.set("log", "warn");
    for (const medium on : {medium::simulator, medium::ipv4}) {
        cluster net(on, on == medium::simulator ? chosen : sb::settings());
        const auto body = [&]() -> sb::task<> {
            co_await set_up(net);
            sb::endpoint outsider(net.loop, {1, 9}, sb::secret::generate(), "");
            outsider.set_contact(net[0].contact());
            co_await fails(outsider.send({1, 0}, one, "unheard"), wrong_secret, "1.0");
            co_await fails(outsider.ping(net[0].id(), 1h), wrong_secret);
            co_await carries_on(net);
        };
        run(net.loop, body());
        if (on == medium::simulator)
            CHECK(mentions(net.simulator().log(), "its secret is not ours"));
    }
}

TEST_CASE("another version of the protocol is refused, and told ours") {
    run_unencrypted([](cluster& net) -> sb::task<> {
        co_await set_up(net);
        const std::string newer = "SIDEBAND" + little_endian(2);
        caller stranger(net, net[0]);
        co_await stranger.say(newer);
        const std::string reply = co_await stranger.hear(note_size);
        CHECK(reply.starts_with("SIDEBAND" + little_endian(1)));
        co_await stranger.dropped();

        sb::io::listener door(net.loop.backend(), sb::io::parse_address(net.loopback()));
        net[0].set_contact(sb::contact{{1, 9}, {door.local_address()}});
        sb::send_request sending = net[0].post_send({1, 9}, one, "");
        sb::io::socket answered = co_await door.accept();
        co_await answered.write_all(sb::to_bytes(newer));
        co_await fails(sending, version_mismatch, "version 2");
        co_await carries_on(net);
    });
}

TEST_CASE("a replayed handshake is refused") {
    run_unencrypted([](cluster& net) -> sb::task<> {
        co_await set_up(net);
        caller original(net, net[0]);
        co_await original.join_as({1, 9});
        co_await original.say(frame(frame_kind::message, 4, "once"));
        co_await receives(net[0], {1, 9}, one, "once");

        // To an endpoint of the same name that has never met the caller, too.
        sb::endpoint twin(net.loop, net[0].id(), net.key, net.loopback());
        for (const sb::endpoint* to : std::array{&net[0], &twin}) {
            caller replay(net, *to);
            co_await replay.say(original.said);
            co_await replay.dropped();
        }
        CHECK(twin.connections() == 0);
        co_await original.say(frame(frame_kind::message, 5, "still"));
        co_await receives(net[0], {1, 9}, one, "still");
        co_await carries_on(net);
    });
}

TEST_CASE("an overheard hello can hold one connection, and no more") {
    run_unencrypted([](cluster& net) -> sb::task<> {
        net.settings.handshake_timeout = 1h;
        co_await set_up(net);
        caller first(net, net[0]);
        co_await first.exchange_notes({1, 9});
        caller replay(net, net[0]);
        co_await replay.say(first.said);
        co_await replay.dropped();
        const std::uint32_t verdict = co_await first.exchange_notes({1, 9});
        CHECK(verdict == 0);
    });
}

TEST_CASE("a second process cannot take the name of a peer") {
    run_unencrypted([](cluster& net) -> sb::task<> {
        co_await set_up(net);
        sb::endpoint twin(net.loop, net[1].id(), net.key, "");
        twin.set_contact(net[0].contact());
        co_await fails(twin.send({1, 0}, one, "unheard"), peer_lost, "named 1.1");
        co_await carries_on(net);
    });
}

TEST_CASE("a peer that breaks the protocol is lost, and only it") {
    run_unencrypted([](cluster& net) -> sb::task<> {
        net.settings.receive_budget = mib;
        co_await set_up(net);
        const std::string begun = control(frame_kind::begin, 10);
        const auto offences = std::to_array<std::string>({
            frame(frame_kind::message, 0xff'ffff),
            frame(frame_kind::message, mib),
            frame(frame_kind::credit, 0xff'ffff),
            frame(static_cast<frame_kind>(0x7f), 0),
            frame(frame_kind::greeting, 1, "?"),
            frame(frame_kind::chunk, 1, "?"),
            control(frame_kind::credit),
            control(frame_kind::abort),
            control(frame_kind::begin, sb::oob::max_message_size),
            control(frame_kind::offer, ~0ULL, 1),
            control(frame_kind::offer, sb::oob::max_message_size, 1) + frame(frame_kind::chunk, 1),
            control(frame_kind::park) + begun,
            begun + begun,
            begun + frame(frame_kind::message, 0),
            begun + frame(frame_kind::chunk, 11),
        });
        for (std::size_t i = 0; i < offences.size(); ++i) {
            const sb::name self{2, static_cast<int>(i)};
            caller offender(net, net[0]);
            co_await offender.join_as(self);
            co_await offender.say(offences[i]);
            co_await fails(net[0].recv(self, sb::tag{2}), peer_lost, "broke the protocol");
            co_await offender.dropped();
        }
        CHECK(net[0].unreceived_bytes() == 0);
        co_await carries_on(net);
    });
}

TEST_CASE("a peer that falls silent in the middle of a request holds up nobody else's") {
    run_unencrypted([](cluster& net) -> sb::task<> {
        net.settings.receive_budget = mib;
        co_await set_up(net);
        sb::oob::rpc server(net[0]);
        sb::oob::rpc client(net[1]);
        server.serve<roll_call>([](sb::name from, roll_call) { return from.rank; });
        // The last two are more than the budget has room for.
        const auto beginnings = std::to_array<std::string>({
            frame(frame_kind::message, 2000, "?"),
            control(frame_kind::begin, 2000),
            control(frame_kind::offer, 700 * kib, 1),
            control(frame_kind::offer, 60 * kib, 1),
            control(frame_kind::offer, 60 * kib, 1),
        });
        std::deque<caller> stalled_callers;
        for (const std::string& each : beginnings) {
            const sb::name self{2, static_cast<int>(stalled_callers.size())};
            caller& stalling = stalled_callers.emplace_back(net, net[0]);
            co_await stalling.join_as(self);
            co_await stalling.say(frame(frame_kind::message, 0) + as_request(each));
            co_await net[0].recv(self, one);
            const int answer = co_await client.call(net[0].id(), roll_call(), 20s);
            CHECK(answer == 1);
        }
    });
}

TEST_CASE("200 silent connections keep nobody out") {
    run_unencrypted([](cluster& net) -> sb::task<> {
        net.settings.handshake_timeout = 1h;
        co_await set_up(net);
        std::deque<caller> silent;
        while (silent.size() < 200) silent.emplace_back(net, net[0]);
        co_await carries_on(net);
    });
}

TEST_CASE("a handshake that stalls is dropped at its deadline") {
    run_on(medium::simulator, [](cluster& net) -> sb::task<> {
        co_await set_up(net);
        caller silent(net, net[0]);
        caller halting(net, net[0]);
        co_await halting.exchange_notes({1, 9});
        co_await sb::when_all(silent.dropped(), halting.dropped());
        co_await carries_on(net);
    });
}

TEST_CASE("a burst of 1,000 silent connections stalls no traffic, and the oldest make way") {
    allow_descriptors(2500);
    run_on(medium::ipv4, [](cluster& net) -> sb::task<> {
        net.settings.handshake_timeout = 1h;
        co_await set_up(net);
        std::deque<caller> silent;
        while (silent.size() < 1000) silent.emplace_back(net, net[0]);
        co_await carries_on(net);
        co_await silent.front().dropped();
    });
}

TEST_CASE("a burst of 1,000 real peers all get in") {
    allow_descriptors(2500);
    run_on(medium::ipv4, [](cluster& net) -> sb::task<> {
        constexpr int count = 1000;
        net.settings.handshake_timeout = 1h;
        co_await set_up(net);
        std::vector<sb::send_request> greetings(count);
        for (sb::send_request& each : greetings) {
            sb::endpoint& peer = net.add_stranger("");
            peer.set_contact(net[0].contact());
            each = peer.post_send(net[0].id(), one, "hello");
        }
        co_await round_trip(net[1], net[0]);
        for (int i = 0; i < count; ++i) co_await receives(net[0], {1, i + 2}, one, "hello");
    });
}

TEST_CASE("an overseen peer may compute past the handshake deadline, and another may not") {
    run_on(medium::simulator, [](cluster& net) -> sb::task<> {
        registrar daemons;
        net.settings.connect_retries = 0;
        sb::endpoint& overseen = net.add_stranger();
        sb::endpoint& standalone = net.add_stranger();
        // Its kernel takes connections while it does not look at them.
        const sb::io::listener computing(net.loop.backend(), sb::io::parse_address("127.0.0.1"));
        const sb::contact busy{{1, 9}, {computing.local_address()}};
        daemons.enrol(overseen);
        daemons.vouch_for(busy);
        standalone.set_contact(busy);

        sb::send_request patient = overseen.post_send(busy.who, one, "");
        co_await fails(standalone.send(busy.who, one, ""), unreachable, "no answer in time");
        co_await sb::sleep_for(1min);
        CHECK(!patient.done());
        overseen.station().notice_departure(busy.who, "was killed");
        co_await fails(patient, peer_lost, "1.9 was killed");
    });
}

TEST_CASE("a note that arrived in time counts, however long its reader then computed") {
    cluster net({.short_transfer_chance = 0});
    net.settings.handshake_timeout = 10ms;
    sb::endpoint& slow = net.add();
    caller prompt(net, slow);
    const auto compute = [&]() -> sb::task<> {
        while (prompt.said.size() == note_size) co_await sb::yield();
        const sb::time_point end = net.loop.now() + 20ms;
        while (net.loop.now() < end) {
        }
    };
    const auto body = [&]() -> sb::task<> {
        co_await prompt.exchange_notes({1, 9});
        co_await sb::sleep_for(1ms);
        co_await sb::when_all(prompt.exchange_notes({1, 9}), compute());
    };
    run(net.loop, body());
    CHECK(slow.connections() == 1);
}

}  // namespace test
