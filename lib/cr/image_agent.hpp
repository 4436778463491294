#pragma once

#include <sideband/core/scope.hpp>

#include "../launch/membership.hpp"
#include "agent.hpp"

namespace sideband::cr {

/// The agent of a rank that is saved whole. Every await outside a collective is a point.
///
/// A restored process joins the job that it now finds itself in, and waits there as a rank at
/// `resume_point` would. Every rank links this: keep what it needs small.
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
    std::unique_ptr<checkpointer> make_saver(std::string_view called) override;
    [[nodiscard]] bool makes_images() const noexcept override { return true; }

    task<> come_back();
    task<> rejoin();

    launch::membership* member_;
    int restorations_ = 0;
    std::string source_;  ///< The snapshot that this process is from.
    scope tasks_;
};

}  // namespace sideband::cr
