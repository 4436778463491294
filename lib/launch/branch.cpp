#include "branch.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/io/timers.hpp>

#include "pieces.hpp"

namespace sideband::launch {
namespace {

constexpr int most_starting = 32;

/// Short of the timeout, so that those below a silent host are adopted before they give up.
constexpr int most_silent_beats = tree_rules::beats_per_timeout - 2;

constexpr duration leaving_patience = std::chrono::seconds(2);

}  // namespace

branch::branch(io::loop& loop, const session& own, tree_rules rules, owner& to)
    : loop_(&loop),
      session_(&own),
      rules_(std::move(rules)),
      owner_(&to),
      endpoint_(loop, daemon_name(own.daemon_number), own.read_secret(loop), "[::]:0"),
      links_(endpoint_),
      agents_(loop),
      tasks_(loop) {
    links_.serve<attach_child>([this](name from, attach_child) { on_attach(from.rank); });
    serve_in_pieces<ascent>(links_, [this](name from, std::optional<ascent> arrived) {
        child& sender = children_.at(from.rank);
        sender.silent_beats = 0;
        if (arrived && sender.state == child::stage::attached)
            owner_->on_ascent(std::move(*arrived));
    });
    links_.on_departure([this](name gone) {
        const auto found = children_.find(gone.rank);
        if (found == children_.end() || found->second.state != child::stage::attached) return;
        // One that was dismissed is about to exit, and its agent with it.
        if (is_dismissed_) return advance(found->second, child::stage::lost);
        lose(gone.rank, fmt::format("the daemon on {} has gone", found->second.host.name));
    });
}

void branch::arrange(const layout& wanted) {
    if (is_dismissed_) return;
    if (children_.empty() && wanted.nodes.size() > 1) tasks_.spawn(keep_beat());
    way_to_.clear();
    for (const tree_node& node : std::span(wanted.nodes).subspan(1)) {
        const bool is_child = node.parent == session_->daemon_number;
        const int first_step = is_child ? node.number : way_to_.at(node.parent);
        way_to_[node.number] = first_step;
        const auto [entry, is_new] = children_.try_emplace(first_step, child{node.host});
        if (is_child) entry->second.unsent.arrangement = {wanted.edition};
        entry->second.unsent.arrangement.value().nodes.push_back(node);
        if (!is_new) continue;
        tasks_.spawn(node.running_at ? adopt(node.number, *node.running_at) : start(node.number));
    }
    loop_->schedule(*this);
}

task<> branch::start(int daemon) {
    child& fresh = children_.at(daemon);
    while (starting_ >= most_starting) co_await changed_.wait();
    if (fresh.state != child::stage::queued) co_return;
    advance(fresh, child::stage::starting);
    tasks_.spawn(limit_start(daemon));
    std::string how;
    try {
        bootstrap orders{daemon, endpoint_.contact(), rules_,
                         session_->read_secret_material(*loop_)};
        task<std::string> running = agents_.run(fresh.host, std::move(orders));
        how = co_await running;
    } catch (const error& failure) {
        how = fmt::format("could not start: {}", failure.what());
    }
    lose(daemon, fresh.state == child::stage::starting
                     ? why_unstarted(fresh, how)
                     : fmt::format("the agent for {} {}", fresh.host.name, how));
    changed_.notify_all();
}

task<> branch::limit_start(int daemon) {
    const child& fresh = children_.at(daemon);
    for (int beat = 0; beat < tree_rules::beats_per_timeout; ++beat) {
        co_await sleep_for(rules_.start_timeout / tree_rules::beats_per_timeout);
        if (fresh.state != child::stage::starting) co_return;
    }
    lose(daemon, why_unstarted(fresh, fmt::format("has brought none in {}{}",
                                                  format_duration(rules_.start_timeout),
                                                  agents_.last_words(daemon))));
}

std::string branch::why_unstarted(const child& which, std::string_view how) const {
    const std::string origin =
        session_->daemon_number == 0 ? "" : " from " + loop_->backend().host().host_name();
    return fmt::format("no daemon started on {}{}: its agent {}", which.host.name, origin, how);
}

task<> branch::adopt(int daemon, contact where) {
    child& orphan = children_.at(daemon);
    if (orphan.state != child::stage::queued) co_return;
    advance(orphan, child::stage::starting);
    endpoint_.set_contact(where);
    const result<> reached = co_await as_result(
        links_.call(where.who, adopt_child{}, most_silent_beats * rules_.beat()));
    if (reached) co_return on_attach(daemon);
    lose(daemon, fmt::format("host {} could not be reached again: {}", orphan.host.name,
                             reached.error().what()));
}

void branch::on_attach(int daemon) {
    child& fresh = children_.at(daemon);
    if (fresh.state != child::stage::starting)
        return links_.notify(daemon_name(daemon), dismiss_child{is_dismissed_});
    advance(fresh, child::stage::attached);
    agents_.disown(daemon);
    transmit(daemon, fresh);
    if (is_dismissed_) links_.notify(daemon_name(daemon), dismiss_child{});
}

void branch::advance(child& which, child::stage to) {
    if (which.state == child::stage::starting) --starting_;
    if (to == child::stage::starting) ++starting_;
    which.state = to;
    which.silent_beats = 0;
    changed_.notify_all();
}

void branch::lose(int daemon, std::string why) {
    child& gone = children_.at(daemon);
    if (gone.state == child::stage::lost) return;
    // It may be alive, and only its agent gone.
    links_.notify(daemon_name(daemon), dismiss_child{is_dismissed_});
    advance(gone, child::stage::lost);
    agents_.end(daemon);
    endpoint_.station().notice_departure(daemon_name(daemon), "was given up");
    if (!is_dismissed_) owner_->on_child_lost(daemon, std::move(why));
}

int branch::send(parcel sent) {
    std::map<int, std::vector<label>> shares;
    for (const label& each : std::exchange(sent.labels, {})) {
        if (const auto way = way_to_.find(each.daemon); way != way_to_.end())
            shares[way->second].push_back(each);
    }
    if (shares.empty()) return 0;
    sent.keep_body();
    for (auto& [daemon, labels] : shares)
        children_.at(daemon).unsent.parcels.emplace_back(sent).labels = std::move(labels);
    loop_->schedule(*this);
    return static_cast<int>(shares.size());
}

void branch::run() noexcept {
    for (auto& [daemon, each] : children_) {
        if (each.unsent.arrangement || !each.unsent.parcels.empty()) transmit(daemon, each);
    }
}

/// What is for a child that has yet to attach waits for it.
void branch::transmit(int daemon, child& to) {
    if (to.state < child::stage::attached) return;
    descent sent = std::exchange(to.unsent, {});
    sent.may_fall_silent = is_silence_expected_;
    if (to.state == child::stage::attached) send_in_pieces(links_, daemon_name(daemon), sent);
}

task<> branch::keep_beat() {
    for (;;) {
        co_await sleep_for(rules_.beat());
        for (auto& [daemon, each] : children_) {
            if (each.state != child::stage::attached) continue;
            transmit(daemon, each);
            if (each.silent_beats++ < most_silent_beats) continue;
            lose(daemon, fmt::format("host {} has gone silent (the heartbeat timeout is {})",
                                     each.host.name, format_duration(rules_.heartbeat_timeout)));
        }
    }
}

task<> branch::set_silence_expected(bool is_so) {
    is_silence_expected_ = is_so;
    for (auto& [daemon, each] : children_) transmit(daemon, each);
    static_cast<void>(co_await as_result(with_timeout(endpoint_.flush(), rules_.beat())));
}

void branch::dismiss() {
    is_dismissed_ = true;
    for (auto& [daemon, each] : children_) {
        if (each.state == child::stage::attached) {
            links_.notify(daemon_name(daemon), dismiss_child{});
        } else if (each.state == child::stage::queued || agents_.is_running(daemon)) {
            lose(daemon, "");
        }
    }
}

task<> branch::await_departures() {
    if (!is_dismissed_) co_return;
    const result<> left = co_await as_result(with_timeout(await_quiet(), leaving_patience));
    if (left) co_return;
    for (auto& [daemon, each] : children_) {
        advance(each, child::stage::lost);
        agents_.end(daemon);
    }
    static_cast<void>(co_await as_result(with_timeout(await_quiet(), leaving_patience)));
}

task<> branch::await_quiet() {
    const auto has_gone = [this](const auto& each) {
        return each.second.state == child::stage::lost && !agents_.is_running(each.first);
    };
    while (!std::ranges::all_of(children_, has_gone)) co_await changed_.wait();
}

}  // namespace sideband::launch
