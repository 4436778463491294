#include "lobby.hpp"

#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sideband/core/condition.hpp>
#include <sideband/io/host.hpp>

namespace sideband::launch {
namespace {

/// Guests leave as soon as they have their answer, unless they have been stopped or cut off.
constexpr duration guest_patience = std::chrono::seconds(5);

class lobby {
public:
    lobby(io::loop& loop, const foreign_rank& self, const lobby_pass& pass)
        : self_(&self),
          hosts_(self.size),
          has_come_(self.size),
          missing_(self.size),
          endpoint_(loop, lobby_name, pass.key, pass.addresses),
          rpc_(endpoint_) {
        record(0, own_host_mark(loop));
        rpc_.serve<enter_lobby>([this](name guest, const enter_lobby& who) { enter(guest, who); });
        rpc_.serve<await_invitation>(
            [this](name /*guest*/, await_invitation request) { return answer(request.host); });
        rpc_.on_departure([this](name guest) { see_off(guest); });
    }

    [[nodiscard]] const sideband::contact& contact() const noexcept { return endpoint_.contact(); }
    [[nodiscard]] int count_on(host_mark host) { return counts_[host]; }

    /// Gives each rank's host, once all have come.
    task<std::span<const host_mark>> gather(duration limit) {
        const result<> waited = co_await as_result(with_timeout(until_settled(), limit));
        if (waited.code() == errc::timed_out) throw absence(limit);
        waited.throw_if_failed();
        if (outcome_) outcome_->throw_if_failed();
        co_return hosts_;
    }

    /// Tells every guest, and waits for them to go.
    task<> dismiss(result<invitation> outcome) {
        settle(std::move(outcome));
        static_cast<void>(co_await as_result(with_timeout(until_empty(), guest_patience)));
    }

private:
    void enter(name guest, const enter_lobby& who) {
        if (outcome_ || missing_ == 0 || who.launch_id != self_->launch_id)
            throw error(errc::closed, "another launch is meeting there");
        guests_[guest] = who.rank;
        if (who.size != self_->size || who.rank < 0 || who.rank >= who.size) {
            settle(error(errc::conflict,
                         fmt::format("rank {} says that there are {} ranks, and rank 0 says {}",
                                     who.rank, who.size, self_->size)));
        } else if (has_come_[who.rank]) {
            settle(error(errc::conflict,
                         fmt::format("two processes say that they are rank {}; does another job "
                                     "use the same rendezvous?",
                                     who.rank)));
        } else {
            record(who.rank, who.host);
        }
    }

    void record(int rank, host_mark host) {
        hosts_[rank] = host;
        has_come_[rank] = true;
        ++counts_[host];
        --missing_;
        changed_.notify_all();
    }

    task<await_invitation::reply> answer(host_mark host) {
        while (!outcome_) co_await settled_.wait();
        co_return await_invitation::reply{outcome_->value(), count_on(host)};
    }

    void see_off(name guest) {
        const auto gone = guests_.extract(guest);
        if (!gone) return;
        settle(error(errc::peer_lost,
                     fmt::format("rank {} was lost before the job began", gone.mapped()),
                     name{adopting_head::job, gone.mapped()}));
    }

    /// Only the first outcome counts.
    void settle(result<invitation> outcome) {
        if (!outcome_) outcome_ = std::move(outcome);
        settled_.notify_all();
        changed_.notify_all();
    }

    task<> until_settled() {
        while (!outcome_ && missing_ != 0) co_await changed_.wait();
    }

    task<> until_empty() {
        while (!guests_.empty()) co_await changed_.wait();
    }

    [[nodiscard]] error absence(duration limit) const {
        constexpr int most_named = 8;
        std::vector<int> named;
        for (int rank = 0; rank < self_->size && std::ssize(named) < most_named; ++rank) {
            if (!has_come_[rank]) named.push_back(rank);
        }
        const settings& chosen = endpoint_.loop().settings();
        return {
            errc::timed_out,
            fmt::format(
                "rank{} {}{} did not come to {} within {} ({})", missing_ == 1 ? "" : "s",
                fmt::join(named, ", "),
                missing_ > most_named ? fmt::format(" and {} more", missing_ - most_named) : "",
                *chosen.rendezvous, format_duration(limit), chosen.rendezvous_timeout.variable())};
    }

    const foreign_rank* self_;
    std::vector<host_mark> hosts_;
    std::vector<bool> has_come_;
    int missing_;
    std::unordered_map<host_mark, int> counts_;
    std::unordered_map<name, int> guests_;  ///< The ranks of those that are here now.
    std::optional<result<invitation>> outcome_;
    condition changed_;
    condition settled_;
    endpoint endpoint_;
    oob::rpc rpc_;
};

lobby open_lobby(io::loop& loop, const foreign_rank& self, const lobby_pass& pass) {
    try {
        return {loop, self, pass};
    } catch (const error& failure) {
        throw error(failure.code(), fmt::format("rank 0 cannot hold the rendezvous at {}: {}",
                                                *loop.settings().rendezvous, failure.what()));
    }
}

task<admission> invite_all(io::loop& loop, const foreign_rank& self, lobby& room,
                           const secret& base, invitation& made) {
    const auto hosts = co_await room.gather(*loop.settings().rendezvous_timeout);
    auto own_head = start_head(loop, hosts, base, made);
    admission granted =
        accept_invitation(loop, 0, self.size, room.count_on(hosts.front()), base, made);
    granted.own_head = std::move(own_head);
    co_return granted;
}

}  // namespace

task<admission> keep_lobby(io::loop& loop, const foreign_rank& self) {
    std::unique_ptr<meeting_place> place = meeting_place::from_settings(loop, self);
    loop.backend().host().reserve_descriptors(static_cast<std::size_t>(self.size));
    const lobby_pass pass = place->prepare();
    lobby room = open_lobby(loop, self, pass);
    place->publish(room.contact());

    invitation made;
    result<admission> granted = co_await as_result(invite_all(loop, self, room, pass.key, made));
    place.reset();
    result<invitation> outcome = made;
    if (!granted) outcome = granted.error();
    co_await room.dismiss(std::move(outcome));
    co_return std::move(granted).value();
}

}  // namespace sideband::launch
