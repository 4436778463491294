#include "membership.hpp"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include <sideband/io/timers.hpp>
#include <sideband/oob/activity.hpp>

namespace sideband::launch {
namespace {

/// How many finished jobs a rank can still say how each rank ended, though the head no longer can.
constexpr std::size_t remembered_jobs = 32;

/// The first departure is heard of at once, and those close behind it are gathered. Otherwise the
/// end of a job would wake each rank once for each of the others.
constexpr duration pause_per_rank = std::chrono::microseconds(100);
constexpr duration longest_pause = std::chrono::milliseconds(200);

}  // namespace

membership::membership(endpoint& self, const contact& daemon)
    : self_(&self),
      daemon_(daemon.who),
      rpc_(self, [this](name /*destination*/) { return daemon_; }),
      tasks_(self.loop(), duty::service) {
    self.set_contact(daemon);
    self.station().use_directory(*this);
    rpc_.serve<survey_rank>([&self](name /*head*/, survey_rank) { return oob::survey(self); });
}

task<> membership::join() {
    // While a job starts, its ranks and their daemon all want the CPUs.
    self_->loop().set_crowded(true);
    const join_job request{self_->contact()};
    const auto joined = co_await as_result(rpc_.call(daemon_, request));
    if (!joined) {
        throw error(
            joined.code(),
            fmt::format("cannot join the job as {}, which only one program may do, once: {}",
                        self_->id(), joined.error().what()));
    }
    self_->loop().set_crowded(joined->is_crowded);
    directory_ = joined->shared_directory;
    parent_ = joined->parent;
    if (!parent_) co_return;
    self_->station().roster().meet(*parent_);
    watch_departures(parent_->job);
}

task<> membership::rejoin(contact daemon) {
    tasks_.clear();
    const bool was_watching = std::exchange(watched_, {}).contains(self_->id().job);
    daemon_ = daemon.who;
    self_->set_contact(daemon);
    co_await join();
    if (was_watching) watch_departures(self_->id().job);
}

void membership::rely_on(std::unique_ptr<io::background_loop> vigil) {
    tasks_.spawn(await_silence(std::move(vigil)));
}

task<> membership::await_silence(std::unique_ptr<io::background_loop> vigil) {
    co_await vigil->wait();
    self_->station().notice_departure(daemon_, "has gone silent");
}

task<> membership::plead() {
    const std::optional<name> lost = self_->station().roster().last_told();
    if (lost && lost->job == self_->id().job)
        static_cast<void>(co_await as_result(rpc_.call(head_name, plead_loss{*lost})));
}

void membership::relate(job_facts other) {
    self_->station().roster().meet_job(other.id, other.size);
    self_->station().mailbox().fail_hopeless();
    watch_departures(other.id);
}

task<contact> membership::locate(name peer) {
    auto found = co_await as_result(rpc_.call(daemon_, locate_rank{peer}));
    if (found.code() == errc::not_found) {
        throw error(errc::addressee_unknown,
                    fmt::format("no address is known for {}: {}", peer, found.error().what()),
                    peer);
    }
    co_return std::move(*found);
}

void membership::watch_departures(job_id job) {
    if (job == any_job) job = self_->id().job;
    if (job < first_tool_job && watched_.insert(job).second) tasks_.spawn(follow(job));
}

task<> membership::follow(job_id job) {
    oob::station& station = self_->station();
    job_facts facts{job, station.roster().job_size()};
    // Another job must be kept known until we have heard of all its ranks.
    oob::lease claim;
    const name informant = job == self_->id().job ? daemon_ : head_name;
    try {
        if (job != self_->id().job) {
            claim = rpc_.make_lease(head_name);
            facts = co_await rpc_.call(head_name, find_job{claim.id(), job, false});
            relate(facts);
        }
        const duration pause = std::min(facts.size * pause_per_rank, longest_pause);
        for (std::uint64_t known = 0; known < static_cast<std::uint64_t>(facts.size);) {
            if (known != 0) co_await sleep_for(pause);
            const auto news = co_await rpc_.call(informant, fetch_departures{job, known});
            for (const departure& each : news) station.notice_departure({job, each.rank}, each.how);
            known += news.size();
        }
    } catch (const error& failure) {
        if (failure.code() == errc::closed) co_return;
        // The job is long gone or never was, or the head is, and no rank outlives that.
        station.notice_job_gone(job, failure.what());
        watched_.erase(job);
    }
    if (job != self_->id().job) tasks_.spawn(retire(job));
}

/// A job that the head still knows is kept, or naming it would bring its departures a second time.
/// Two are looked at for each that comes, so that those which were kept do not stay for ever.
task<> membership::retire(job_id job) {
    oob::station& station = self_->station();
    retired_.push_back(job);
    for (int looks = 0; looks < 2 && retired_.size() > remembered_jobs; ++looks) {
        const job_id oldest = retired_.front();
        retired_.pop_front();
        const oob::lease claim = rpc_.make_lease(head_name);
        const auto found =
            co_await as_result(rpc_.call(head_name, find_job{claim.id(), oldest, false}));
        if (found.code() == errc::not_found && station.roster().living_in(oldest).empty()) {
            watched_.erase(oldest);
            station.forget_job(oldest);
        } else {
            retired_.push_back(oldest);
        }
    }
}

}  // namespace sideband::launch
