#pragma once

#include <array>

#include <sideband/io/host.hpp>
#include <sideband/io/keeper.hpp>

namespace sideband::io {

/// Starts a child in a new process group, and returns once it runs its program or has failed to.
/// For the keeper only, whose signals are all blocked and have their default actions.
child_event spawn_child(child_id id, const child_spec& spec, std::array<int, 3> streams,
                        custody over);

/// Kills and reaps every descendant of this process, which must be their subreaper.
void kill_descendants();

}  // namespace sideband::io
