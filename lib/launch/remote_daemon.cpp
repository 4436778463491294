#include "remote_daemon.hpp"

#include <memory>

#include <sodium.h>

#include "../iof/remote_hub.hpp"
#include "../registry/deputy.hpp"
#include "attendance_relay.hpp"
#include "daemon.hpp"
#include "owned_session.hpp"
#include "uplink.hpp"

namespace sideband::launch {
namespace {

/// The parts of a daemon on another host than the head's.
class remote_daemon final : outpost {
public:
    remote_daemon(io::loop& loop, const bootstrap& orders, daemon_extension extend)
        : session_(loop, orders.number, orders.secret_material.bytes()),
          endpoint_(loop, daemon_name(orders.number), session_.read_secret(loop),
                    session_.daemon().addresses),
          rpc_(endpoint_),
          uplink_(rpc_, session_, orders),
          hub_(rpc_, head_name),
          streams_(loop, hub_),
          attendance_(rpc_),
          collectives_(rpc_, head_name, session_.directory,
                       [this](const registry::collective_id& each) { reach(milestone_of(each)); }),
          service_(extend != nullptr ? extend(rpc_, session_) : nullptr),
          ranks_(std::in_place,
                 daemon_parts{&rpc_, &streams_, session_.directory, this, service_.get()}) {}

    task<> run() {
        const result<> served = co_await as_result(uplink_.run());
        ranks_.reset();
        co_await shield(uplink_.await_departures());
        served.throw_if_failed();
    }

private:
    /// The tree knows which hosts a job has, but not which of them a group has.
    static milestone milestone_of(const registry::collective_id& collective) {
        if (collective.members.is_subset()) return {};
        return {collective.job, milestone::kind::collective, collective.number};
    }

    void begin_job(job_id job, const std::vector<int>& ranks) override {
        collectives_.begin_job(job, ranks);
        attendance_.begin_job(job);
    }

    void forget_job(job_id job) override {
        collectives_.forget_job(job);
        attendance_.forget_job(job);
    }

    void reach(const milestone& point) override { uplink_.reach(point); }

    owned_session session_;
    endpoint endpoint_;
    oob::rpc rpc_;
    uplink uplink_;
    iof::daemon_hub hub_;
    iof::client streams_;
    attendance_relay attendance_;
    registry::deputy collectives_;
    std::unique_ptr<host_service> service_;
    std::optional<daemon> ranks_;
};

}  // namespace

task<> serve_as_daemon(io::loop& loop, bootstrap orders, daemon_extension extend) {
    const auto self = std::make_unique<remote_daemon>(loop, orders, extend);
    ::sodium_memzero(orders.secret_material.data(), orders.secret_material.size());
    co_await self->run();
}

}  // namespace sideband::launch
