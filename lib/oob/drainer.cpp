#include "drainer.hpp"

#include <sideband/core/combine.hpp>
#include <sideband/core/unpack.hpp>

namespace sideband::oob {
namespace {

constexpr tag marker_tag{1};
constexpr tag echo_tag{2};

send_operation send_service(station& from, name to, tag label, buffer bytes) {
    return {from, to, make_topic(channel::service, label), std::move(bytes),
            outgoing::until::committed};
}

}  // namespace

drainer::drainer(endpoint& over)
    : station_(&over.station()),
      markers_(*station_, channel::service, {any_peer, marker_tag}),
      tasks_(over.loop(), duty::service) {
    tasks_.spawn(echo_markers());
}

task<> drainer::echo_markers() {
    for (;;) {
        result<message> marker = co_await as_result(markers_.next());
        if (!marker) co_return;
        const name sender = marker->source();
        static_cast<void>(co_await as_result(
            send_service(*station_, sender, echo_tag, std::move(*marker).release())));
    }
}

task<> drainer::quiesce() {
    station_->mailbox().set_overdraft(SIZE_MAX);
    std::vector<task<>> drains;
    for (const name peer : station_->correspondents()) {
        if (peer.job == station_->roster().self().job) drains.push_back(drain_to(peer));
    }
    co_await when_all(drains);
}

task<> drainer::resume(occasion /*outcome*/) {
    station_->mailbox().set_overdraft(0);
    co_return;
}

/// A marker may pass a message that waits for room or goes in chunks, and is then sent again.
task<> drainer::drain_to(name peer) try {
    for (bool may_pass = true; may_pass;) {
        may_pass = is_sending_to(peer);
        const std::uint64_t marker = ++last_marker_;
        co_await send_service(*station_, peer, marker_tag, pack(marker));
        // Earlier ones are those of a drain that was cancelled.
        for (std::uint64_t echoed = 0; echoed != marker;) {
            receive_operation<message> next(*station_, channel::service, {peer, echo_tag});
            const message echo = co_await next;
            echoed = unpack<std::uint64_t>(echo);
        }
    }
} catch (const error& failure) {
    // Whether its going matters is for the head to say.
    if (!station_->roster().has_gone(peer) && failure.code() != errc::peer_lost) throw;
}

bool drainer::is_sending_to(name peer) const {
    bool is_so = false;
    station_->for_each_send([&](name to, const outgoing& each) {
        is_so = is_so || (to == peer && channel_of(each.subject()) == channel::user);
    });
    return is_so;
}

}  // namespace sideband::oob
