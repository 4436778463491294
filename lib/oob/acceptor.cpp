#include "acceptor.hpp"

#include <fmt/core.h>

#include <sideband/core/combine.hpp>
#include <sideband/io/timers.hpp>

namespace sideband::oob {

acceptor::acceptor(const identity& self, owner& to, std::vector<io::listener> listeners)
    : self_(&self),
      owner_(&to),
      listeners_(std::move(listeners)),
      tasks_(*self.loop, duty::service) {
    if (!listeners_.empty())
        shedder_.emplace(*self.loop, to_string(self.id()), self.patience(false));
    for (io::listener& each : listeners_) tasks_.spawn(accept_from(each));
}

task<> acceptor::accept_from(io::listener& source) {
    for (;;) {
        auto caller = co_await as_result(source.accept());
        if (caller) {
            shedder_.value().on_accepted();
            ++strangers_;
            tasks_.spawn(serve(std::move(*caller), self_->passage_at(source.local_address())));
        } else {
            self_->log(log_level::warn, "{}", caller.error().what());
            shedder_.value().on_failure(source, caller.error());
        }
        // In a burst of real callers, one turn of the loop is enough for them to be heard.
        if (strangers_ >= max_strangers) co_await yield();
        if (!caller || strangers_ >= max_strangers) co_await make_room();
    }
}

/// New callers wait in the kernel's backlog meanwhile. A real one that is dropped calls again.
task<> acceptor::make_room() {
    co_await sleep_for(crowding_pause);
    for (std::size_t dropped = (strangers_ + 1) / 2; dropped > 0; --dropped) eviction_.notify_one();
}

task<> acceptor::serve(io::socket caller, passage way) {
    handshake exchange(self_->loop->backend(), self_->key, std::move(caller), way);
    const result<> outcome = co_await as_result(authenticate(std::move(exchange)));
    if (outcome) co_return;
    // Pings and dials that have lost a race just hang up.
    const bool hung_up = outcome.code().category() == std::generic_category();
    self_->log(hung_up ? log_level::debug : log_level::warn, "dropped a connection: {}",
               outcome.error().what());
}

task<note> acceptor::hear_hello(handshake& exchange) {
    auto heard = co_await as_result(
        with_timeout(race(exchange.receive(), eviction_.wait()), self_->patience(false)));
    --strangers_;
    if (heard.code() == errc::wrong_secret || heard.code() == errc::version_mismatch) {
        co_await exchange.rebuff();
    }
    const result<note>& hello = std::get<0>(*heard);
    if (!hello) throw error(errc::limit_exceeded, "it was silent, and others are waiting");
    co_return *hello;
}

/// This wait may have no deadline, so whoever has overheard a hello can hold one connection by it,
/// but no more.
task<note> acceptor::hear_proof(handshake& exchange, name caller) {
    const secret::signature hello = exchange.last_signature();
    if (!unproved_.insert(hello).second)
        throw error(errc::protocol_violation, "it replayed a hello");
    const note ours = self_->note_to(caller, owner_->standing(caller));
    const result<note> proof = co_await as_result(
        with_timeout(exchange.ask(ours), self_->patience(owner_->oversees(caller))));
    unproved_.erase(hello);
    co_return *proof;
}

task<> acceptor::authenticate(handshake exchange) {
    const note hello = co_await hear_hello(exchange);
    const name caller = hello.from;
    if (hello.to != self_->id() || !caller.is_single()) {
        co_await exchange.send(self_->note_to(caller, answer::wrong_process));
        throw error(errc::addressee_unknown, fmt::format("{} wanted {}", caller, hello.to));
    }
    const note proof = co_await hear_proof(exchange, caller);
    if (proof.from != caller) throw error(errc::protocol_violation, "it changed its name");
    co_await owner_->admit(std::move(exchange), proof);
}

}  // namespace sideband::oob
