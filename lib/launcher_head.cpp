#include <sideband/launcher.hpp>

#include "cr/coordinator.hpp"
#include "cr/launched_job.hpp"
#include "iof/remote_hub.hpp"
#include "launch/access.hpp"
#include "launch/daemon.hpp"
#include "launch/head.hpp"
#include "launch/owned_session.hpp"
#include "pmi/coordinator.hpp"
#include "pmi/service.hpp"

// Apart from launcher.cpp, so that a program that only joins jobs links none of this.

namespace sideband {
namespace {

/// The head and this host's daemon, in this process.
class own_head final : public launch::access {
public:
    own_head(io::loop& loop, launcher_options options)
        : session_(loop),
          endpoint_(loop, launch::head_name, session_.read_secret(loop),
                    session_.daemon().addresses),
          rpc_(endpoint_),
          cluster_(rpc_, session_, std::move(options)),
          registry_(rpc_, session_.directory,
                    [this](const std::set<int>& deputies, const registry::conclusion& reached) {
                        cluster_.tell(deputies, reached);
                    }),
          router_([this](name set) { return cluster_.collect_output(set); }),
          streams_(loop, router_),
          mpi_service_(pmi::make_service(rpc_, session_)),
          daemon_({&rpc_, &streams_, session_.directory, nullptr, mpi_service_.get()}),
          head_({&rpc_, &router_, &registry_, &cluster_}),
          mpi_jobs_(head_),
          checkpoints_(rpc_, registry_,
                       [this](job_id id) { return cr::make_launched_job(head_, id, streams_); }) {
        iof::serve_hub(rpc_, router_, [this](name set) { return streams_.drain_sources(set); });
    }

    oob::rpc& rpc() noexcept override { return rpc_; }
    iof::client& streams() noexcept override { return streams_; }
    task<> set_silence_expected(bool is_so) override {
        return cluster_.set_silence_expected(is_so);
    }

private:
    launch::owned_session session_;
    endpoint endpoint_;
    oob::rpc rpc_;
    launch::cluster cluster_;
    registry::server registry_;
    iof::router router_;
    iof::client streams_;
    std::unique_ptr<launch::host_service> mpi_service_;
    launch::daemon daemon_;
    launch::head head_;
    pmi::coordinator mpi_jobs_;
    cr::coordinator checkpoints_;
};

}  // namespace

launcher::launcher(io::loop& loop, launcher_options options)
    : launcher(std::make_unique<own_head>(loop, std::move(options))) {}

}  // namespace sideband
