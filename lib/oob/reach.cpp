#include "reach.hpp"

#include <optional>
#include <vector>

#include <fmt/core.h>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/io/timers.hpp>

#include "interfaces.hpp"

namespace sideband::oob {
namespace {

struct round {
    std::optional<reached> winner;
    std::vector<std::optional<error>> failures;  ///< By address.
    std::size_t failed = 0;
    condition progress;
};

task<reached> knock(const identity& self, name peer, const io::address& where, duration patience) {
    io::backend& backend = self.loop->backend();
    handshake exchange(backend, self.key,
                       io::socket::connect(backend, where, socket_options_from(self.settings)));
    // The peer's kernel takes the connection even while the peer computes.
    co_await with_timeout(exchange.send(self.note_to(peer)), *self.settings.handshake_timeout);
    const note challenge = co_await with_timeout(exchange.receive(), patience);
    if (challenge.from != peer) {
        throw error(errc::unreachable, fmt::format("{} is there instead", challenge.from));
    }
    co_return reached{std::move(exchange), challenge.incarnation, challenge.answer};
}

task<> try_address(const identity& self, const contact& peer, std::size_t index, duration patience,
                   round& state) {
    auto outcome = co_await as_result(knock(self, peer.who, peer.addresses[index], patience));
    if (!outcome) {
        state.failures[index] = outcome.error();
        ++state.failed;
    } else if (!state.winner) {
        state.winner.emplace(std::move(*outcome));
    }
    state.progress.notify_all();
}

error summarise(const contact& peer, const round& state) {
    errc code = errc::unreachable;
    std::string text = fmt::format("cannot reach {}", peer.who);
    if (peer.addresses.empty()) text += ": it listens nowhere";
    for (std::size_t i = 0; i < peer.addresses.size(); ++i) {
        const std::error_code met = state.failures[i]->code();
        std::string why = state.failures[i]->what();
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

task<reached> reach(const identity& self, contact peer, duration patience) {
    const std::size_t count = peer.addresses.size();
    round state;
    state.failures.resize(count);
    scope attempts(*self.loop);
    for (std::size_t started = 0; !state.winner && state.failed < count;) {
        if (started < count) attempts.spawn(try_address(self, peer, started++, patience, state));
        const duration pause = started < count ? *self.settings.connect_stagger : duration::max();
        const result<> woken = co_await as_result(with_timeout(state.progress.wait(), pause));
        if (woken.code() == errc::cancelled) {
            throw cancellation(fmt::format("a call to {}", peer), peer.who);
        }
    }
    if (!state.winner) throw summarise(peer, state);
    co_return std::move(*state.winner);
}

}  // namespace sideband::oob
