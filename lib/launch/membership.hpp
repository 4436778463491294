#pragma once

#include <deque>
#include <optional>
#include <unordered_set>

#include <sideband/core/scope.hpp>
#include <sideband/launch/session.hpp>

#include "../io/background_loop.hpp"
#include "protocol.hpp"

namespace sideband::launch {

/// A rank's tie to its daemon. Addresses and deaths are fetched only when the rank has a use for
/// them, so that starting a job costs the same for each rank however many there are.
class membership final : oob::directory {
public:
    /// `daemon` may be the head itself, on any host.
    membership(endpoint& self, const contact& daemon);
    virtual ~membership() = default;

    task<> join();

    /// For a process that has been restored into another run of its job.
    task<> rejoin(contact daemon);

    /// Gives the daemon up for lost when `vigil` ends.
    void rely_on(std::unique_ptr<io::background_loop> vigil);

    /// Tells the head whose loss this rank was last told of, if any.
    task<> plead();

    /// Counts a job's ranks among those that a wildcard receive may be waiting for.
    void relate(job_facts other);

    [[nodiscard]] oob::rpc& rpc() noexcept { return rpc_; }
    [[nodiscard]] name daemon() const noexcept { return daemon_; }

    /// Empty unless the whole job is on this host.
    [[nodiscard]] const std::string& shared_directory() const noexcept { return directory_; }
    [[nodiscard]] std::optional<name> parent() const noexcept { return parent_; }

private:
    task<contact> locate(name peer) override;
    [[nodiscard]] bool oversees(name peer) const noexcept override {
        return peer.job < first_tool_job;
    }
    void watch_departures(job_id job) override;
    task<> follow(job_id job);
    task<> retire(job_id job);
    task<> await_silence(std::unique_ptr<io::background_loop> vigil);

    endpoint* self_;
    name daemon_;
    std::string directory_;
    oob::rpc rpc_;
    std::optional<name> parent_;
    std::unordered_set<job_id> watched_;
    std::deque<job_id> retired_;  ///< Other jobs whose ranks have all gone, oldest first.
    scope tasks_;
};

}  // namespace sideband::launch
