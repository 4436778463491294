#include <algorithm>
#include <chrono>

#include <fmt/core.h>

#include <sideband/io/timers.hpp>

#include "reach.hpp"
#include "remote_peer.hpp"
#include "switchboard.hpp"

namespace sideband::oob {
namespace {

constexpr duration first_pause = std::chrono::milliseconds(10);
constexpr duration longest_pause = std::chrono::seconds(2);

bool is_final(std::error_code code) {
    return code == errc::peer_lost || code == errc::wrong_secret || code == errc::version_mismatch;
}

}  // namespace

void remote_peer::seated() {
    tasks_.clear();
    tasks_.spawn(call());
}

task<> remote_peer::call() {
    auto opened = co_await as_result(dial());
    if (!opened) co_return give_up(opened.error());
    co_await carry(std::move(*opened));
}

task<handshake> remote_peer::dial() {
    board_->watch_departures(id().job);
    if (addresses_.empty()) {
        contact found = co_await board_->locate(id());
        addresses_ = std::move(found.addresses);
    }
    duration pause = first_pause;
    for (int retries = *board_->self().settings.connect_retries;; --retries) {
        auto opened = co_await as_result(dial_once());
        if (opened) co_return std::move(*opened);
        if (reported_end_) throw peer_lost(id(), *reported_end_);
        if (phase_ == phase::lost || is_final(opened.code())) throw error(opened.error());
        phase_ = phase::dialling;
        board_->self().log(log_level::info, "{}", opened.error().what());
        // Losing to the peer's own dial is no failure, so it uses up no retry.
        if (opened.code() == errc::cancelled) ++retries;
        if (retries == 0) throw error(errc::unreachable, opened.error().what(), id());
        co_await sleep_for(std::exchange(pause, std::min(2 * pause, longest_pause)));
    }
}

task<handshake> remote_peer::dial_once() {
    const identity& self = board_->self();
    const duration patience = self.patience(board_->oversees(id()));
    const contact target{id(), addresses_};
    reached found = co_await reach(self, target, patience);
    if (phase_ == phase::lost) throw peer_lost(id(), "has gone");
    if (has_session() && found.incarnation != incarnation_) {
        throw peer_lost(id(), "has been replaced by another process");
    }
    phase_ = phase::proved;
    const note proof = self.note_to(id(), answer::proceed, generation_);
    const auto verdict = co_await as_result(with_timeout(found.exchange.ask(proof), patience));
    if (phase_ == phase::lost) throw peer_lost(id(), "has gone");
    if (!verdict) {
        throw error(errc::unreachable,
                    fmt::format("cannot reach {}: {}", target, verdict.error().what()), id());
    }
    if (verdict->answer == answer::superseded)
        throw cancellation(fmt::format("a call to {}", id()));
    if (verdict->answer != answer::proceed) throw refusal(verdict->answer);
    begin_link(found.incarnation);
    co_return std::move(found.exchange);
}

error remote_peer::refusal(answer given) const {
    if (given == answer::leaving) return peer_lost(id(), "has left");
    return peer_lost(
        id(), fmt::format("has already lost or met a process named {}", board_->self().id()));
}

/// A peer that was never reached can be tried again. One that was has been lost.
void remote_peer::give_up(const error& cause) {
    if (phase_ == phase::lost) return;
    if (cause.code() == errc::peer_lost) return lose(cause, false);
    if (has_session()) return lose(fmt::format("was lost: {}", cause.what()));
    if (leaving_) board_->report_undelivered(id(), out_.uncommitted_bytes(), cause);
    phase_ = phase::idle;
    out_.fail_all(cause);
    release();
    board_->progress().notify_all();
}

std::optional<answer> remote_peer::judge(const note& proof) const noexcept {
    if (reported_end_) return answer::disowned;
    if (has_session() && proof.incarnation != incarnation_) return answer::disowned;
    // It set out before the connection that won, and is late.
    if (proof.generation < generation_) return answer::superseded;
    if (proof.generation > generation_) return answer::disowned;
    if (phase_ == phase::linked || phase_ == phase::adopting) return std::nullopt;
    // If both have sent their proofs, the lower name's connection wins on both sides.
    if (phase_ == phase::proved && board_->self().id() < id()) return answer::superseded;
    return answer::proceed;
}

void remote_peer::adopt(handshake exchange, const note& proof) {
    tasks_.clear();
    phase_ = phase::adopting;
    begin_link(proof.incarnation);
    tasks_.spawn(answer_call(std::move(exchange)));
}

task<> remote_peer::answer_call(handshake exchange) {
    const result<> sent = co_await as_result(exchange.send(board_->self().note_to(id())));
    if (!sent) lose(fmt::format("was lost: {}", sent.error().what()));
    co_await carry(std::move(exchange));
}

}  // namespace sideband::oob
