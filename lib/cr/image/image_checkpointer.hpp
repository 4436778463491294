#pragma once

#include <string>
#include <string_view>

#include <sideband/core/scope.hpp>
#include <sideband/cr/criu.hpp>
#include <sideband/cr/policy.hpp>

#include "../../launch/membership.hpp"
#include "../../registry/participant.hpp"
#include "../checkpointer.hpp"

namespace sideband::cr {

inline constexpr std::string_view image_checkpointer_name = "criu";

/// Becomes the stand-in for this rank's image in `snapshot`. Returns only if it has none.
void restore_image(io::loop& loop, const std::string& snapshot, int rank);

/// Saves a rank as an image of its whole process.
///
/// A restored process wakes inside `save`, with no connection and no secret. It then joins the job
/// that it now finds itself in, and waits there as a rank at `resume_point` would.
class image_checkpointer final : public checkpointer {
public:
    image_checkpointer(launch::membership& member, registry::participant& services);

    task<part> save(std::string directory) override;
    void begin_save(std::string directory) override;
    task<part> finish_save() override;
    void abandon_save() noexcept override {}
    task<> load(std::string directory, part files) override;

    /// Ends as `asked` does; or, in a process restored meanwhile, with the snapshot that it is
    /// from.
    task<report> await_report(task<report> asked);

private:
    task<> come_back();
    task<> rejoin();
    [[nodiscard]] endpoint& self() const noexcept { return member_->rpc().carrier(); }

    launch::membership* member_;
    registry::participant* services_;
    int restorations_ = 0;
    std::string source_;
    scope tasks_;
};

}  // namespace sideband::cr
