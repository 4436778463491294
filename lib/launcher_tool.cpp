#include <sideband/launcher.hpp>

#include "iof/remote_hub.hpp"
#include "launch/access.hpp"
#include "launch/tool_name.hpp"

namespace sideband {
namespace {

/// A head that does not answer at once has gone.
settings without_retries(settings chosen) {
    chosen.connect_retries = 0;
    return chosen;
}

class tool_access final : public launch::access {
public:
    tool_access(io::loop& loop, const launch::session& running)
        : settings_(without_retries(loop.settings())),
          endpoint_(loop, launch::make_tool_name(loop.backend()), running.read_secret(loop), "",
                    {.settings = &settings_}),
          rpc_(endpoint_, [daemon = running.daemon().who](name /*destination*/) { return daemon; }),
          hub_(rpc_, launch::head_name),
          streams_(loop, hub_) {
        endpoint_.set_contact(running.daemon());
    }

    oob::rpc& rpc() noexcept override { return rpc_; }
    iof::client& streams() noexcept override { return streams_; }

private:
    settings settings_;
    endpoint endpoint_;
    oob::rpc rpc_;
    iof::remote_hub hub_;
    iof::client streams_;
};

}  // namespace

launcher::launcher(io::loop& loop, const launch::session& running)
    : launcher(std::make_unique<tool_access>(loop, running)) {}

}  // namespace sideband
