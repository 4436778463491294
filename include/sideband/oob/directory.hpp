#pragma once

#include <sideband/core/task.hpp>
#include <sideband/oob/contact.hpp>

namespace sideband::oob {

/// How an endpoint learns of addresses and deaths. In a launched job, the daemon is behind it.
class directory {
public:
    /// Waits for a process that has yet to start. Fails with `peer_lost` if it has gone, and with
    /// `addressee_unknown` if there is no such process.
    virtual task<contact> locate(name peer) = 0;

    /// Whether `peer`'s end would be reported. Such a peer is never given up for being slow.
    [[nodiscard]] virtual bool oversees(name peer) const noexcept = 0;

    /// The endpoint has a use for the deaths in `job`; with `any_job`, in its own and those related
    /// to it. From then on, each one is reported to `station::notice_departure`, earlier ones too.
    virtual void watch_departures(job_id job) = 0;

protected:
    ~directory() = default;
};

}  // namespace sideband::oob
