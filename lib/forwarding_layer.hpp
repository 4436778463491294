#pragma once

#include <memory>

#include <sideband/core/participant.hpp>
#include <sideband/launcher.hpp>

namespace sideband {

/// I/O forwarding's part in the checkpoints of a rank, which may have yet to use it.
class forwarding_layer final : public participant {
public:
    explicit forwarding_layer(const std::unique_ptr<launcher>& services) noexcept
        : services_(&services) {}

    task<> quiesce() override {
        if (*services_) co_await (*services_)->iof().quiesce();
    }

    task<> resume(occasion /*outcome*/) override {
        if (*services_) (*services_)->iof().resume();
        co_return;
    }

private:
    const std::unique_ptr<launcher>* services_;
};

}  // namespace sideband
