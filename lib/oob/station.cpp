#include <sideband/oob/station.hpp>

namespace sideband::oob {

station::station(name self, int job_size, std::size_t budget_bytes) noexcept
    : roster_(self, job_size), mailbox_(roster_, budget_bytes) {}

station::~station() = default;

void station::notice_job_gone(job_id job, const std::string& why) {
    for (const name each : roster_.living_in(job)) notice_departure(each, "has gone: " + why);
    roster_.depart_job(job, error(errc::peer_lost, why));
    mailbox_.fail_hopeless();
    last_watched_ = runtime_job;
}

void station::forget_job(job_id job) {
    roster_.forget(job);
    last_watched_ = runtime_job;
}

}  // namespace sideband::oob
