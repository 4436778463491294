#include <algorithm>
#include <set>

#include "agent.hpp"

namespace sideband::cr {
namespace {

using namespace std::chrono_literals;

/// How often a rank that is wanted looks whether it is blocked: less often the longer it has been.
constexpr duration briefest_look = 1ms;
constexpr duration longest_look = 20ms;

/// A sender that is held up by a rank which has parked can go on to its own point, within reason.
constexpr std::size_t budgets_while_parking = 2;

constexpr int rounds_to_come_to_rest = 16;

/// Lets all that is ready now run first.
struct go_to_the_back : std::suspend_always {
    template <class Promise>
    void await_suspend(std::coroutine_handle<Promise> caller) const noexcept {
        caller.promise().owner->park(caller, nullptr);
        caller.promise().owner->wake();
    }
};

}  // namespace

task<> agent::stay_at_point() {
    if (loop().is_paused()) co_return;
    if (const time_point now = clock_->coarse_now(); std::exchange(last_look_, now) != now) {
        // One turn reads an order, and the next has it under way.
        co_await yield();
        if (is_available_) co_await yield();
    }
    if (!is_wanted_) co_return;
    last_point_at_ = loop().now();
    if (!is_available_ || guards_ != 0 || may_pass_point()) co_return;
    const auto here = make_claim(tasks_at_point_);
    reached_point_.notify_all();
    for (const std::uint64_t seen = openings_; seen == openings_;) co_await opened_.wait();
}

/// A rank that was let run on stops early once it has caught up with its messages: a server that
/// went further would be blocked in its turn.
bool agent::may_pass_point() noexcept {
    const bool has_backlog = mailbox().held_bytes() != 0 || mailbox().has_lookahead();
    if (std::exchange(had_backlog_, has_backlog) && !has_backlog) points_to_pass_ = 0;
    if (points_to_pass_ == 0) return false;
    --points_to_pass_;
    return true;
}

void agent::open_point() noexcept {
    failures_to_rest_ = 0;
    ++openings_;
    opened_.notify_all();
}

void agent::stand_still() {
    if (!loop().is_paused()) could_stir_ = may_stir_unaided();
    mailbox().hold_back();
    loop().pause();
}

void agent::run_on() {
    loop().unpause();
    mailbox().let_through();
    open_point();
}

task<standing> agent::park(park_order order) {
    if (!std::exchange(is_wanted_, true)) {
        wanted_since_ = last_point_at_ = loop().now();
        mailbox().set_overdraft(budgets_while_parking);
    }
    if (order.stride != 0) {
        points_to_pass_ = order.stride - 1;
        had_backlog_ = mailbox().held_bytes() != 0 || mailbox().has_lookahead();
        last_point_at_ = loop().now();
        run_on();
        // It could park again at once, and would then get no nearer to what is wanted of it.
        if (makes_images())
            static_cast<void>(
                co_await as_result(with_timeout(reached_point_.wait(), longest_look)));
    }
    for (;;) {
        if (!is_enabled_) throw error(errc::not_supported, "it has switched checkpoints off");
        const bool is_parked = co_await park_if_at_rest();
        if (is_parked) {
            co_return standing{.is_parked = true,
                               .points = points_,
                               .is_inert = !could_stir_,
                               .is_asking = tasks_asking_ != 0};
        }
        // What its other tasks are in the middle of may need this one to go on.
        if (tasks_at_point_ != 0 && ++failures_to_rest_ > 1) open_point();
        const duration pause =
            std::clamp((loop().now() - last_point_at_) / 8, briefest_look, longest_look);
        const std::uint64_t runs = loop().runs();
        const result<> woken = co_await as_result(with_timeout(reached_point_.wait(), pause));
        if (woken.code() == errc::cancelled) throw error(woken.error());
        if (woken || may_park()) continue;
        std::optional<standing> blocked = blockage();
        if (!blocked) continue;
        // Nothing but this task has run meanwhile.
        blocked->is_inert = blocked->is_inert && loop().runs() == runs + 1;
        co_return std::move(*blocked);
    }
}

task<std::vector<int>> agent::list_senders(backlog_query /*query*/) {
    std::set<int> senders;
    mailbox().survey([](const oob::pattern& /*waiting*/) {},
                     [&](const oob::arrival& each) { senders.insert(each.key.from.rank); });
    co_return std::vector(senders.begin(), senders.end());
}

/// A task that has been woken holds an outcome that is in no snapshot, so it must run first.
task<bool> agent::park_if_at_rest() {
    for (int round = 0; round < rounds_to_come_to_rest; ++round) {
        const bool is_last_try = round + 1 == rounds_to_come_to_rest;
        if (!loop().has_application_work() || (makes_images() && is_last_try)) {
            if (!may_park()) break;
            stand_still();
            co_return true;
        }
        co_await go_to_the_back();
    }
    co_return false;
}

bool agent::may_park() const noexcept {
    const bool is_at_point = makes_images() || (tasks_at_point_ != 0 && !is_in_transfer());
    return is_at_point && is_available_ && guards_ == 0 && !services_->collectives.is_busy();
}

/// A guard may stand for a thread that is at work. A request, such as a wait for a key, may be
/// answered from outside the job, unless it is for this checkpoint or a collective.
bool agent::may_stir_unaided() const noexcept {
    const int calls_on_the_job = tasks_asking_ + (services_->collectives.is_busy() ? 1 : 0);
    return loop().has_sleeper() || loop().has_timeout() || loop().has_watcher() || guards_ != 0 ||
           rpc().application_calls() > calls_on_the_job;
}

bool agent::is_in_transfer() const {
    bool is_so = mailbox().is_filling();
    self().station().for_each_send([&](name /*to*/, const oob::outgoing& each) {
        is_so = is_so || (each.is_awaited() && channel_of(each.subject()) == oob::channel::user);
    });
    return is_so;
}

/// Whom the application may be waiting for. A rank that also sleeps or polls may only be slow, and
/// letting others run on for it would then part them again. So it must have passed no point for a
/// time that grows as the checkpoint waits.
std::optional<standing> agent::blockage() const {
    if (mailbox().is_filling()) return std::nullopt;
    standing found{.points = points_, .waits_for_anyone = services_->collectives.is_busy()};
    const auto note = [&](name peer) {
        if (peer.rank == any_rank) {
            found.waits_on_wildcard = true;
        } else {
            found.waits_for.push_back(peer.rank);
        }
    };
    mailbox().for_each_awaited([&](const oob::pattern& wanted) { note(wanted.from); });
    self().station().for_each_send([&](name to, const oob::outgoing& each) {
        if (each.is_awaited() && channel_of(each.subject()) == oob::channel::user) note(to);
    });
    const bool is_evident =
        found.waits_for_anyone || found.waits_on_wildcard || !found.waits_for.empty();
    if (!is_evident) found.waits_for_anyone = found.is_guess = true;
    if (!loop().has_sleeper() && !loop().has_work()) {
        found.is_inert = is_evident && !may_stir_unaided();
        return found;
    }

    const duration waited = loop().now() - wanted_since_;
    const duration patience =
        is_evident ? std::max<duration>(10ms, waited / 8) : std::max<duration>(1s, waited / 2);
    return loop().now() - last_point_at_ >= patience ? std::optional(found) : std::nullopt;
}

}  // namespace sideband::cr
