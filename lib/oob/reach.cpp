#include "reach.hpp"

#include <optional>
#include <vector>

#include <fmt/core.h>
#include <sodium.h>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/io/timers.hpp>

#include "interfaces.hpp"

namespace sideband::oob {
namespace {

struct round {
    std::vector<io::address> addresses;
    std::optional<reached> winner;
    std::vector<std::optional<error>> failures;  ///< By address.
    std::size_t failed = 0;
    condition progress;
};

task<reached> knock(const identity& self, name peer, const io::address& where, duration patience) {
    io::backend& backend = self.loop->backend();
    handshake exchange(backend, self.key,
                       io::socket::connect(backend, where, socket_options_from(self.settings)),
                       self.passage_at(where));
    // The peer's kernel takes the connection even while the peer computes.
    co_await with_timeout(exchange.send(self.note_to(peer)), *self.settings.handshake_timeout);
    const note challenge = co_await with_timeout(exchange.receive(), patience);
    if (challenge.from != peer) {
        throw error(errc::unreachable, fmt::format("{} is there instead", challenge.from));
    }
    co_return reached{std::move(exchange), challenge.incarnation, challenge.answer};
}

task<> try_address(const identity& self, name peer, std::size_t index, duration patience,
                   round& state) {
    auto outcome = co_await as_result(knock(self, peer, state.addresses[index], patience));
    if (!outcome) {
        state.failures[index] = outcome.error();
        ++state.failed;
    } else if (!state.winner) {
        state.winner.emplace(std::move(*outcome));
    }
    state.progress.notify_all();
}

error summarise(const contact& peer, std::span<const std::optional<error>> failures) {
    errc code = errc::unreachable;
    std::string text = fmt::format("cannot reach {}", peer.who);
    if (peer.addresses.empty()) text += ": it listens nowhere";
    for (std::size_t i = 0; i < peer.addresses.size(); ++i) {
        const std::error_code met = failures[i]->code();
        std::string why = failures[i]->what();
        if (met.category() == std::generic_category()) why = met.message();
        if (met == errc::timed_out) why = "no answer in time";
        if (met == errc::timed_out && code == errc::unreachable) code = errc::timed_out;
        if (met == errc::wrong_secret || met == errc::version_mismatch) {
            code = static_cast<errc>(met.value());
        }
        text += fmt::format("{} at {}: {}", i == 0 ? "" : ";", peer.addresses[i], why);
    }
    return {code, text, peer.who};
}

}  // namespace

std::optional<io::address> side_door(const identity& self, const contact& of) {
    if (!self.may_share_memory_with(of.who) || of.addresses.empty() || !of.addresses[0].is_ip())
        return std::nullopt;
    const secret::signature code =
        self.key.sign(to_bytes(fmt::format("side door of {} at {}", of.who, of.addresses[0])));
    std::array<char, secret::size + 1> text{};
    ::sodium_bin2hex(text.data(), text.size(), reinterpret_cast<const unsigned char*>(code.data()),
                     secret::size / 2);
    return io::unix_address(fmt::format("@sideband-{}", text.data()));
}

task<reached> reach(const identity& self, contact peer, duration patience) {
    round state{.addresses = peer.addresses};
    // Where there is no such door, as on another host, that is known at once. Where there is, it is
    // the peer's own, so silence at it means that the peer is busy.
    const std::optional<io::address> door = side_door(self, peer);
    if (door) state.addresses.insert(state.addresses.begin(), *door);
    const std::size_t count = state.addresses.size();
    state.failures.resize(count);
    scope attempts(*self.loop, duty::service);
    for (std::size_t started = 0; !state.winner && state.failed < count;) {
        if (started < count)
            attempts.spawn(try_address(self, peer.who, started++, patience, state));
        duration pause = started < count ? *self.settings.connect_stagger : duration::max();
        if (door && started == 1) pause = std::max(pause, *self.settings.handshake_timeout);
        if (state.failed == started) continue;
        const result<> woken = co_await as_result(with_timeout(state.progress.wait(), pause));
        if (woken.code() == errc::cancelled) {
            throw cancellation(fmt::format("a call to {}", peer), peer.who);
        }
    }
    if (!state.winner) throw summarise(peer, std::span(state.failures).last(peer.addresses.size()));
    co_return std::move(*state.winner);
}

}  // namespace sideband::oob
