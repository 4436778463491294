#include <sideband/launcher.hpp>
#include <sideband/node.hpp>

#include "cr/agent.hpp"

namespace sideband {
namespace {

/// What a rank forwards itself must be out before the head counts it.
class forwarding_layer final : public participant {
public:
    explicit forwarding_layer(const std::unique_ptr<launcher>& services) noexcept
        : services_(&services) {}

    task<> quiesce() override {
        if (!*services_ || !(*services_)->iof().has_routes()) co_return;
        co_await (*services_)->iof().drain_sources(any_peer);
    }

    task<> resume(occasion /*outcome*/) override { co_return; }

private:
    const std::unique_ptr<launcher>* services_;
};

}  // namespace

void node::make_cr() {
    cr_ = std::make_unique<cr::agent>(participant(), std::make_unique<forwarding_layer>(launcher_));
}

}  // namespace sideband
