#pragma once

#include <optional>

#include "agent.hpp"
#include "lone_job.hpp"
#include "protected_state.hpp"

namespace sideband::cr {

/// The agent of a rank that saves what it has protected, at its points.
class state_agent final : public agent {
public:
    state_agent(registry::participant& services, std::unique_ptr<participant> forwarding);
    ~state_agent() override;

    task<start> resume_point() override;

private:
    void add_object(std::string key, std::unique_ptr<protected_object> object) override;
    task<report> request(afterwards then, bool is_shared) override;
    std::unique_ptr<checkpointer> make_saver(std::string_view called) override;
    [[nodiscard]] bool makes_images() const noexcept override { return false; }

    std::optional<lone_head> own_head_;
    protected_state state_;
    bool has_enrolled_ = false;
};

}  // namespace sideband::cr
