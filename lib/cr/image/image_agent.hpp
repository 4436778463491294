#pragma once

#include "../agent.hpp"
#include "image_checkpointer.hpp"

namespace sideband::cr {

/// The agent of a rank that is saved whole. Every await outside a collective is a point.
///
/// Any program may be run so, and every rank therefore links this: keep what it needs small.
class image_agent final : public agent {
public:
    image_agent(launch::membership& member, registry::participant& services,
                std::unique_ptr<participant> forwarding);
    ~image_agent() override;

    /// Before the program runs, in place of `resume_point`.
    task<> enrol();

    task<start> resume_point() override { co_return start::fresh; }

private:
    void add_object(std::string /*key*/, std::unique_ptr<protected_object> /*object*/) override {}
    task<report> request(afterwards then, bool is_shared) override;
    checkpointer& saver() noexcept override { return images_; }
    [[nodiscard]] bool makes_images() const noexcept override { return true; }

    image_checkpointer images_;
};

}  // namespace sideband::cr
