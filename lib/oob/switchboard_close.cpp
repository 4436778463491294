#include <algorithm>
#include <chrono>

#include <fmt/core.h>

#include <sideband/io/timers.hpp>

#include "switchboard.hpp"

namespace sideband::oob {
namespace {

// The kernel has no event for "all acknowledged", so that is polled.
constexpr duration first_poll = std::chrono::microseconds(50);
constexpr duration longest_poll = std::chrono::milliseconds(10);

}  // namespace

task<> switchboard::flush() {
    if (closing_) throw endpoint_closed();
    // Later messages do not count, or a busy neighbour could make this wait for ever.
    std::vector<std::pair<name, std::uint64_t>> goals;
    for (const auto& [id, each] : peers_) {
        // What lies in a ring counts as written, and may yet have to be published.
        if (each->unwritten_bytes() != 0 || each->is_due()) each->transmit();
        if (each->unwritten_bytes() != 0) goals.emplace_back(id, each->out().messages_end());
    }
    for (const auto& goal : goals) {
        const auto is_met = [&] {
            const remote_peer* each = find(goal.first);
            return each == nullptr || each->out().stream().written() >= goal.second;
        };
        while (!is_met()) co_await progress_.wait();
    }
    throw_undelivered();
}

task<> switchboard::close() {
    if (std::exchange(closing_, true)) {
        while (acceptor_) co_await progress_.wait();
        co_return;
    }
    shortcuts_ = {};
    result<> left = co_await as_result(take_leave(channel::user));
    if (left) left = co_await as_result(take_leave(channel::service));
    if (!left) {
        const error cause = cancellation("closing");
        for (const auto& [id, each] : peers_)
            report_undelivered(id, each->undelivered_bytes(), cause);
    }
    tear_down();
    throw_undelivered(left ? errc::peer_lost : errc::cancelled);
}

/// Leaves the ranks first, and then the runtime, whose help that may have needed.
task<> switchboard::take_leave(channel of) {
    mailbox().shut(of);
    roster().changed().notify_all();
    std::vector<name> leaving;
    for (const auto& [id, each] : peers_) {
        if ((id.job == runtime_job) == (of == channel::service)) leaving.push_back(id);
    }
    for (const name id : leaving) find(id)->leave();
    duration pause = first_poll;
    for (const name id : leaving) {
        for (remote_peer* each = find(id); each != nullptr && !each->is_settled();
             each = find(id)) {
            const result<> woken = co_await as_result(with_timeout(progress_.wait(), pause));
            if (woken.code() == errc::cancelled) throw error(woken.error());
            if (!woken) pause = std::min(2 * pause, longest_poll);
        }
    }
}

void switchboard::report_undelivered(name peer, std::size_t bytes, const error& cause) {
    if (bytes == 0 || peer.job == runtime_job || self_.id().job == runtime_job) return;
    const std::string text =
        fmt::format("{} bytes for {} were not delivered: {}", bytes, peer, cause.what());
    undelivered_.push_back({peer, text, closing_});
}

void switchboard::forget_job(job_id job) {
    std::erase_if(undelivered_, [&](const undelivered& each) {
        return each.peer.job == job && !each.while_closing && roster().was_told_of(each.peer);
    });
    station::forget_job(job);
}

/// Each loss is reported once, and not at all if the caller has carried on knowing of it.
void switchboard::throw_undelivered(std::error_code code) {
    std::string text;
    std::optional<name> first;
    for (const undelivered& each : std::exchange(undelivered_, {})) {
        if (!each.while_closing && roster().was_told_of(each.peer)) continue;
        text += (first ? "; " : "") + each.report;
        first = first.value_or(each.peer);
    }
    if (first) throw error(code, text, first);
}

void switchboard::tear_down() noexcept {
    closing_ = true;
    shortcuts_ = {};
    acceptor_.reset();
    mailbox().shut(channel::user);
    mailbox().shut(channel::service);
    peers_.clear();
    buried_.clear();
    loopback_.reset();
    roster().changed().notify_all();
    progress_.notify_all();
}

}  // namespace sideband::oob
