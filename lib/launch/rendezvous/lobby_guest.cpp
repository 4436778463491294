#include <fmt/format.h>

#include "../tool_name.hpp"
#include "lobby.hpp"

namespace sideband::launch {
namespace {

constexpr duration first_lobby_pause = std::chrono::milliseconds(2);
constexpr duration longest_lobby_pause = std::chrono::milliseconds(250);

/// An old file may name a host that is now silent, and must not hold a guest up for long. A busy
/// lobby is slow too, so this doubles each time that it runs out.
constexpr duration first_knock_limit = std::chrono::seconds(1);

/// One attempt to get in. Each has a name of its own, since a lost peer stays lost.
class lobby_visit {
public:
    lobby_visit(io::loop& loop, const lobby_pass& pass)
        : key(pass.key),
          lobby_{lobby_name, pass.addresses},
          endpoint_(loop, make_tool_name(loop.backend()), key, ""),
          rpc_(endpoint_) {}

    task<> enter(const enter_lobby& request, duration knock_limit, duration limit) {
        // Unlike the request, this can be given up without the lobby's taking us for lost.
        co_await endpoint_.ping(lobby_, knock_limit);
        endpoint_.set_contact(lobby_);
        co_await rpc_.call(lobby_name, request, limit);
    }

    task<await_invitation::reply> wait(host_mark host, duration limit) {
        auto answer = co_await as_result(rpc_.call(lobby_name, await_invitation{host}, limit));
        if (!answer && answer.error().peer() == lobby_name) {
            throw error(errc::peer_lost, "rank 0 was lost before the job began",
                        name{adopting_head::job, 0});
        }
        co_return std::move(answer).value();
    }

    secret key;

private:
    contact lobby_;
    endpoint endpoint_;
    oob::rpc rpc_;
};

task<std::unique_ptr<lobby_visit>> find_lobby(io::loop& loop, meeting_place& place,
                                              const enter_lobby& request) {
    const settings& chosen = loop.settings();
    const duration limit = *chosen.rendezvous_timeout;
    const time_point deadline = later_by(loop.now(), limit);
    duration knock_limit = first_knock_limit;
    for (duration pause = first_lobby_pause;; pause = std::min(2 * pause, longest_lobby_pause)) {
        try {
            auto visit = std::make_unique<lobby_visit>(loop, place.look_up());
            const duration left = std::max(deadline - loop.now(), longest_lobby_pause);
            co_await visit->enter(request, std::min(knock_limit, left), limit);
            co_return visit;
        } catch (const error& failure) {
            const std::error_code code = failure.code();
            if (code == errc::cancelled) throw;
            const bool is_refusal = code == errc::wrong_secret || code == errc::version_mismatch;
            if (is_refusal && !place.can_be_stale()) {
                throw error(code, fmt::format("cannot meet rank 0 at {}: {}", *chosen.rendezvous,
                                              failure.what()));
            }
            if (loop.now() >= deadline) {
                throw error(errc::timed_out,
                            fmt::format("rank 0 did not come to {} within {} ({}): {}",
                                        *chosen.rendezvous, format_duration(limit),
                                        chosen.rendezvous_timeout.variable(), failure.what()));
            }
            loop.log(layer::launch, log_level::debug, "no lobby yet: {}", failure.what());
            if (code == errc::timed_out) knock_limit = std::min(2 * knock_limit, limit);
        }
        co_await sleep_for(pause);
    }
}

task<admission> visit_lobby(io::loop& loop, const foreign_rank& self) {
    const std::unique_ptr<meeting_place> place = meeting_place::from_settings(loop, self);
    const enter_lobby request{self.rank, self.size, self.launch_id, own_host_mark(loop)};
    const std::unique_ptr<lobby_visit> visit = co_await find_lobby(loop, *place, request);
    loop.log(layer::launch, log_level::debug, "waiting for the other ranks");
    // Rank 0 began to wait first, so its word of who is missing comes before this.
    const duration limit =
        std::min(*loop.settings().rendezvous_timeout, duration::max() / 2) + first_knock_limit;
    const await_invitation::reply answer = co_await visit->wait(request.host, limit);
    co_return accept_invitation(loop, self.rank, self.size, answer.neighbours, visit->key,
                                answer.given);
}

}  // namespace

task<admission> seek_admission(io::loop& loop, foreign_rank self) {
    // Ranks that are still starting want the CPUs.
    loop.set_crowded(true);
    task<admission> meeting = (self.rank == 0 ? keep_lobby : visit_lobby)(loop, self);
    co_return co_await meeting;
}

}  // namespace sideband::launch
