#include <sideband/launch/job.hpp>
#include <sideband/launch/session.hpp>

#include "protocol.hpp"

namespace sideband {

using launch::head_name;

task<> job::start() const { return rpc_->call(head_name, launch::start_job{id_}); }

task<job_result> job::wait() const { return rpc_->call(head_name, launch::wait_for_job{id_}); }

job_events job::events() const { return job_events(*this); }

task<> job::terminate(int rank) const {
    return rpc_->call(head_name, launch::terminate_job{{id_, rank}});
}

task<> job::signal(int number, int rank) const {
    return rpc_->call(head_name, launch::signal_job{{id_, rank}, number});
}

task<std::vector<rank_status>> job::status() const {
    return rpc_->call(head_name, launch::fetch_status{id_});
}

job_events::job_events(job of) : job_(std::move(of)) {}

task<std::optional<rank_event>> job_events::next() {
    while (waiting_.empty()) {
        const std::uint64_t known = fetched_;
        auto batch = co_await job_.rpc_->call(head_name, launch::fetch_events{job_.id(), known});
        // Another task has fetched these meanwhile.
        if (fetched_ != known) continue;
        if (batch.empty()) co_return std::nullopt;
        fetched_ += batch.size();
        waiting_.assign(std::make_move_iterator(batch.begin()),
                        std::make_move_iterator(batch.end()));
    }
    rank_event first = std::move(waiting_.front());
    waiting_.pop_front();
    co_return first;
}

}  // namespace sideband
