#include "attendance_relay.hpp"

#include <sideband/launch/session.hpp>

namespace sideband::launch {

attendance_relay::attendance_relay(oob::rpc& over) : rpc_(&over) {
    over.serve<fetch_departures>(
        [this](name /*rank*/, fetch_departures request) { return departures_after(request); });
    over.serve<locate_rank>([this](name /*rank*/, locate_rank request) {
        return jobs_.contains(request.who.job) ? locate(request.who)
                                               : rpc_->call(head_name, request);
    });
    over.serve<note_departures>([this](name /*head*/, const note_departures& note) {
        job_record& job = jobs_.at(note.job);
        job.departures.insert(job.departures.end(), note.news.begin(), note.news.end());
        job.grown.notify_all();
    });
}

// A job may be forgotten while these wait, so they look it up again each time.

task<std::vector<departure>> attendance_relay::departures_after(fetch_departures request) {
    if (!std::exchange(jobs_.at(request.job).is_followed, true))
        rpc_->notify(head_name, follow_departures{request.job});
    while (jobs_.at(request.job).departures.size() <= request.known)
        co_await jobs_.at(request.job).grown.wait();
    co_return tail(jobs_.at(request.job).departures, request.known);
}

/// An address may outlive its rank, but whoever dials also follows the departures.
task<contact> attendance_relay::locate(name who) {
    job_record& job = jobs_.at(who.job);
    const auto [entry, is_new] = job.ranks.try_emplace(who.rank);
    if (is_new) job.inquiries.spawn(inquire(who, entry->second));
    if (!entry->second.answer) co_await entry->second.answered.wait();
    co_return *jobs_.at(who.job).ranks.at(who.rank).answer.value();
}

task<> attendance_relay::inquire(name who, whereabouts& wanted) {
    result<contact> found = co_await as_result(rpc_->call(head_name, locate_rank{who}));
    wanted.answer.emplace(std::move(found));
    wanted.answered.notify_all();
}

}  // namespace sideband::launch
