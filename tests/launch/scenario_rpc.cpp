#include <memory>
#include <optional>
#include <vector>

#include <sideband/oob/rpc.hpp>

#include "scenario.hpp"

namespace scenario {
namespace {

struct divide {
    static constexpr std::string_view command = "divide";
    using reply = int;

    int dividend = 0;
    int divisor = 0;
};

/// The same command, as a confused client might send it.
struct divide_badly {
    static constexpr std::string_view command = "divide";
    using reply = int;

    sb::name dividend;
};

struct hang {
    static constexpr std::string_view command = "hang";
    using reply = void;
};

struct borrow {
    static constexpr std::string_view command = "borrow";
    using reply = void;

    sb::oob::lease::id_type lease = 0;
};

struct unserved {
    static constexpr std::string_view command = "unserved";
    using reply = void;
};

constexpr sb::name client_name{1, 0};
constexpr sb::name relay_name{1, 1};
constexpr sb::name server_name{1, 2};

struct party {
    party(sb::io::loop& loop, sb::name self, const sb::secret& key, sb::oob::rpc::routing way)
        : endpoint(loop, self, key, "127.0.0.1:0"), rpc(endpoint, std::move(way)) {}

    sb::endpoint endpoint;
    sb::oob::rpc rpc;
};

/// A client and a server, which know each other or only the relay between them.
struct world {
    world(sb::io::loop& loop, bool is_relayed) : background(loop) {
        const sb::secret key = sb::secret::generate();
        sb::oob::rpc::routing way;
        if (is_relayed) way = [](sb::name /*destination*/) { return relay_name; };
        client.emplace(loop, client_name, key, way);
        relay.emplace(loop, relay_name, key, nullptr);
        server.emplace(loop, server_name, key, way);
        client->endpoint.set_contact((is_relayed ? relay : server)->endpoint.contact());
        relay->endpoint.set_contact(server->endpoint.contact());

        server->rpc.serve<divide>([this](sb::name from, divide request) {
            expect(from == client_name);
            if (request.divisor == 0) throw sb::system_failure(EDOM, "cannot divide");
            if (request.divisor < 0) throw sb::error(sb::errc::not_found, "too low", relay_name);
            dividends.push_back(request.dividend);
            return request.dividend / request.divisor;
        });
        server->rpc.serve<hang>([this](sb::name /*from*/, hang) { return hold_token(token); });
        server->rpc.serve<borrow>([this](sb::name from, borrow request) {
            server->rpc.hold(from, request.lease, token);
        });
    }

    static sb::task<> hold_token(std::shared_ptr<int> /*token*/) { co_await sb::sleep_for(1h); }

    /// Until that many running handlers and leases have the token.
    sb::task<> await_holders(long count) const {
        while (token.use_count() != count + 1) co_await sb::sleep_for(1ms);
    }

    sb::task<> crash_when_held(std::optional<party>& victim, long holders) const {
        co_await await_holders(holders);
        victim.reset();
    }

    template <class Request>
    auto ask(Request request, sb::duration limit = sb::duration::max()) {
        return sb::as_result(client->rpc.call(server_name, request, limit));
    }

    std::shared_ptr<int> token = std::make_shared<int>();
    std::vector<int> dividends;
    std::optional<party> client;
    std::optional<party> relay;
    std::optional<party> server;
    sb::scope background;
};

sb::task<> replies(world& all) {
    all.client->rpc.notify(server_name, divide{1, 1});
    all.client->rpc.notify(server_name, divide{2, 0});
    const auto [slow, quick] = co_await sb::race(all.ask(hang{}), all.ask(divide{42, 6}));
    expect(**quick == 7);
    expect(all.dividends == std::vector{1, 42});
}

sb::task<> errors(world& all) {
    expect_error(co_await all.ask(divide{1, 0}), std::errc::argument_out_of_domain,
                 "cannot divide");
    const sb::result<int> refused = co_await all.ask(divide{1, -1});
    expect_error(refused, sb::errc::not_found, "too low");
    expect(refused.error().peer() == relay_name);
    expect_error(co_await all.ask(unserved{}), sb::errc::not_supported, "'unserved'");
    expect_error(co_await all.ask(divide_badly{}), sb::errc::wrong_type);
    expect_error(co_await sb::as_result(all.client->rpc.call({9, 9}, hang{})),
                 sb::errc::addressee_unknown, "9.9");
    expect(*co_await all.ask(divide{6, 3}) == 2);
}

sb::task<> giving_up(world& all) {
    const auto [call, held] = co_await sb::race(all.ask(hang{}), all.await_holders(1));
    expect_error(*call, sb::errc::cancelled);
    co_await all.await_holders(0);

    expect_error(co_await all.ask(hang{}, 20ms), sb::errc::timed_out, "'hang' to 1.2");
    expect((co_await all.ask(divide{1, 1})).has_value());
    co_await all.await_holders(0);
}

sb::task<> leases(world& all) {
    std::optional claim = all.client->rpc.make_lease(server_name);
    const sb::oob::lease::id_type id = claim->id();
    expect((co_await all.ask(borrow{id})).has_value());
    expect(all.server->rpc.held<int>(client_name, id) == all.token);
    claim.reset();
    co_await all.await_holders(0);
}

sb::task<> lost_server(world& all) {
    all.background.spawn(all.crash_when_held(all.server, 1));
    expect_error(co_await all.ask(hang{}), sb::errc::peer_lost, "1.2");
    expect_error(co_await all.ask(hang{}), sb::errc::peer_lost, "1.2");
}

/// The client's call fails, and the server lets go of both its handler and its lease.
sb::task<> lose(world& all, std::optional<party>& victim, sb::errc told) {
    const sb::oob::lease claim = all.client->rpc.make_lease(server_name);
    expect((co_await all.ask(borrow{claim.id()})).has_value());
    all.background.spawn(all.crash_when_held(victim, 2));
    expect_error(co_await all.ask(hang{}), told);
    co_await all.await_holders(0);
}

sb::task<> lost_client(world& all) { return lose(all, all.client, sb::errc::closed); }
sb::task<> lost_relay(world& all) { return lose(all, all.relay, sb::errc::peer_lost); }

/// The server answers a client that has gone. If the relay listed the pair again for that, it would
/// keep them for as long as the server lives, and then send the client word of the server's end.
sb::task<> late_reply(world& all) {
    const auto to_client = std::make_shared<int>();
    const auto departures = std::make_shared<int>();
    all.relay->rpc.use_tunnel([to_client](sb::name to, sb::buffer&, bool /*is_awaited*/) {
        *to_client += to == client_name ? 1 : 0;
        return false;
    });
    all.relay->rpc.on_departure([departures](sb::name /*gone*/) { ++*departures; });

    all.background.spawn(all.crash_when_held(all.client, 1));
    expect_error(co_await all.ask(hang{}), sb::errc::closed);
    while (*to_client == 0) co_await sb::sleep_for(1ms);
    all.server.reset();
    while (*departures != 2) co_await sb::sleep_for(1ms);
    expect(*to_client == 1);
}

}  // namespace

sb::task<> use_rpc(sb::io::loop& loop, std::string_view name) {
    const std::map<std::string_view, sb::task<> (*)(world&)> scenarios{
        {"replies", replies},       {"errors", errors},           {"giving_up", giving_up},
        {"leases", leases},         {"lost_server", lost_server}, {"lost_client", lost_client},
        {"lost_relay", lost_relay}, {"late_reply", late_reply}};
    for (const bool is_relayed : {false, true}) {
        if ((name == "lost_relay" || name == "late_reply") && !is_relayed) continue;
        world all(loop, is_relayed);
        co_await scenarios.at(name)(all);
    }
}

}  // namespace scenario
