#include <sideband/launcher.hpp>

#include "iof/remote_hub.hpp"
#include "launch/access.hpp"
#include "launch/daemon.hpp"
#include "launch/head.hpp"

// Apart from launcher.cpp, so that a program that only joins jobs links none of this.

namespace sideband {
namespace {

/// Removes the session's directory last of all.
struct owned_session : launch::session {
    explicit owned_session(io::loop& loop) : session(create(loop)), host(&loop.backend().host()) {}
    owned_session(owned_session&&) = delete;
    ~owned_session() { host->remove(directory); }

    io::host* host;
};

/// The head and this host's daemon, in this process.
class own_head final : public launch::access {
public:
    explicit own_head(io::loop& loop)
        : session_(loop),
          endpoint_(loop, launch::head_name, session_.read_secret(loop), session_.head().addresses),
          rpc_(endpoint_),
          registry_(rpc_, session_.directory),
          streams_(loop, router_),
          daemon_({&rpc_, &streams_, session_.directory}),
          head_(rpc_, router_, registry_) {
        iof::serve_hub(rpc_, router_, [this](name set) { return streams_.drain_sources(set); });
    }

    oob::rpc& rpc() noexcept override { return rpc_; }
    iof::client& streams() noexcept override { return streams_; }

private:
    owned_session session_;
    endpoint endpoint_;
    oob::rpc rpc_;
    registry::server registry_;
    iof::router router_;
    iof::client streams_;
    launch::daemon daemon_;
    launch::head head_;
};

}  // namespace

launcher::launcher(io::loop& loop) : launcher(std::make_unique<own_head>(loop)) {}

}  // namespace sideband
