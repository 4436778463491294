#pragma once

#include <string>
#include <string_view>

#include "checkpointers.hpp"

namespace sideband::cr {

/// What the head tells the ranks of a job whose checkpoints are images, in `placement::image`.
struct image_plan {
    std::string checkpointer;
    std::string snapshot;  ///< The path of the one to restore; empty for a fresh start.

    static image_plan read(std::string_view text) {
        const std::size_t colon = text.find(':');
        if (colon == std::string_view::npos) return {};
        return {std::string(text.substr(0, colon)), std::string(text.substr(colon + 1))};
    }

    [[nodiscard]] std::string text() const { return checkpointer + ':' + snapshot; }

    /// Returns only if the snapshot has no image of that rank.
    void restore(io::loop& loop, int rank) const {
        find_checkpointer(checkpointer, image_kinds).restore_image(loop, snapshot, rank);
    }
};

}  // namespace sideband::cr
