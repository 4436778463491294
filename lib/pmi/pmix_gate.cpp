#include "pmix_gate.hpp"

#include <sideband/core/combine.hpp>
#include <sideband/io/timers.hpp>

namespace sideband::pmi {
namespace {

constexpr std::size_t longest_greeting = 4096;
constexpr std::size_t most_strangers = 32;
constexpr duration pause_after_refusal = std::chrono::milliseconds(100);

/// Until `from` ends, even if `to` has gone: the library complains of a write that fails.
task<> copy_stream(io::socket& from, io::socket& to) {
    buffer piece(std::size_t{16} << 10U);
    const writable_bytes room(piece.data(), piece.size());
    for (;;) {
        const io::status got = co_await io::retry(from.number(), io::interest::read,
                                                  [&] { return from.try_read({&room, 1}); });
        if (got.value == 0) co_return to.stop_sending();
        static_cast<void>(co_await as_result(to.write_all(room.first(got.value))));
    }
}

}  // namespace

pmix_gate::pmix_gate(io::loop& loop, std::string job_namespace, int ranks, opener open)
    : loop_(&loop),
      namespace_(std::move(job_namespace)),
      open_(std::move(open)),
      most_unheard_(static_cast<std::size_t>(ranks) + most_strangers),
      listener_(loop.backend(), io::address{.host = {127, 0, 0, 1}}),
      shedder_(loop, "the PMIx server", *loop.settings().handshake_timeout),
      tasks_(loop) {
    tasks_.spawn(accept_all());
}

task<> pmix_gate::accept_all() {
    for (;;) {
        result<io::socket> client = co_await as_result(listener_.accept());
        if (client) {
            shedder_.on_accepted();
            unheard_.push_back(&tasks_.spawn(relay(std::move(*client))));
            if (unheard_.size() > most_unheard_) {
                unheard_.front()->cancel();
                unheard_.pop_front();
            }
            co_await yield();
            continue;
        }
        loop_->log(layer::launch, log_level::warn, "{}", client.error().what());
        shedder_.on_failure(listener_, client.error());
        co_await sleep_for(pause_after_refusal);
    }
}

task<> pmix_gate::relay(io::socket client) {
    fiber* const self = co_await detail::this_fiber();
    const result<std::string> heard = co_await as_result(read_greeting(client));
    unheard_.remove(self);
    try {
        const std::string& greeting = heard.value();
        const io::address real = co_await open_();
        io::socket server = io::socket::connect(loop_->backend(), real);
        co_await server.write_all(to_bytes(greeting));
        co_await when_all(copy_stream(client, server), copy_stream(server, client));
    } catch (const error& failure) {
        loop_->log(layer::launch, log_level::info, "dropped a PMIx client: {}", failure.what());
    }
}

task<std::string> pmix_gate::read_greeting(io::socket& client) {
    std::string greeting(longest_greeting, '\0');
    const writable_bytes room = std::as_writable_bytes(std::span(greeting));
    for (std::size_t size = 0; size < room.size();) {
        size += co_await client.read_at_least(room.subspan(size), 1);
        if (greeting.find(namespace_) != std::string::npos) co_return greeting.substr(0, size);
    }
    throw error(errc::wrong_secret, "it does not know the job's namespace");
}

}  // namespace sideband::pmi
