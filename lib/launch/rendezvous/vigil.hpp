#pragma once

#include <memory>
#include <string_view>

#include <sideband/oob/contact.hpp>
#include <sideband/oob/secret.hpp>

#include "../../io/background_loop.hpp"

// With no daemons, nothing else would notice a host that goes silent. So each rank has a thread
// that exchanges heartbeats with the head, on a link of its own, however long the rank computes.

namespace sideband::launch {

/// A rank's vigil has the same rank in this job.
inline constexpr job_id vigil_job = first_tool_job;

/// Silence is counted in beats, so that our own standing still does not pass for it.
inline constexpr int vigil_beats = 10;

struct vigil_beat {
    static constexpr std::string_view command = "rank.beat";
    using reply = void;
};

/// The loop ends once the head has not answered for `limit`.
std::unique_ptr<io::background_loop> start_vigil(const settings& chosen, const secret& key,
                                                 const contact& head, int rank, duration limit);

}  // namespace sideband::launch
