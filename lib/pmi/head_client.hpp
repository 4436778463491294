#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/launch/job.hpp>
#include <sideband/registry/client.hpp>

#include "../launch/job_service.hpp"
#include "protocol.hpp"

namespace sideband::pmi {

/// What a rank has published under a name. Every job of the launcher can look it up.
class listing {
public:
    auto fields() { return std::tie(owner, bytes, is_text, is_read_once); }

    name owner;
    std::string bytes;
    bool is_text = true;
    bool is_read_once = false;
};

/// What a daemon asks of the head for its ranks, whichever protocol they speak.
class head_client {
public:
    explicit head_client(oob::rpc& over);
    head_client(head_client&&) = delete;

    [[nodiscard]] oob::rpc& rpc() const noexcept { return *rpc_; }
    [[nodiscard]] io::loop& loop() const noexcept { return rpc_->carrier().loop(); }
    [[nodiscard]] registry::client registry() const noexcept;

    /// Of the jobs that have ranks here.
    void begin_job(const launch::job_share& share) { orders_[share.job] = share.order; }
    void end_job(job_id id) noexcept { orders_.erase(id); }

    task<job_layout> layout_of(job_id id);

    /// Gives the bytes of all the members' daemons, once each has come. Fails with `not_found` if
    /// one of their jobs finishes first.
    task<std::string> meet(meeting at, std::string bytes);

    // These two reach the head before the news of the rank's end.

    void report(name rank, bool has_finalized);

    /// Ends the rank's job. `cause` follows "rank 3 on a".
    void fail(name rank, std::string cause);

    /// For MPI_Abort. It ends once the head knows, so that no rank is blamed for what follows.
    task<> abort(name rank, int code);

    /// Fails with `conflict` if the name is taken.
    task<> publish(std::string key, listing entry);

    /// Fails with `not_found`, unless it `waits`.
    task<listing> look_up(std::string key, bool waits);

    /// Fails with `not_found`.
    task<> unpublish(std::string key);

    /// Makes a child of the rank's job, with the rank's variables and directory. If it fails once
    /// it has started, so does its parent.
    task<job> create(name parent, std::vector<program> programs);

private:
    oob::rpc* rpc_;
    std::map<job_id, const launch::job_order*> orders_;
    std::map<meeting, close_meeting> outcomes_;
    condition met_;
};

}  // namespace sideband::pmi
