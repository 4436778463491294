#pragma once

#include <array>
#include <string>
#include <vector>

#include <sideband/io/host.hpp>
#include <sideband/io/keeper.hpp>

namespace sideband::io {

/// Where the last child's program was found. A job's ranks mostly run one program, and searching a
/// long PATH again for each adds a twentieth to their start-up.
struct path_search {
    std::vector<std::string> places;
    std::string directory;
    std::size_t found = 0;
};

/// Starts a child in a new process group, and returns once it runs its program or has failed to.
/// For the keeper only, whose signals are all blocked and have their default actions.
child_event spawn_child(child_id id, const child_spec& spec, std::array<int, 3> streams,
                        custody over, path_search& last);

/// Kills and reaps every descendant of this process, which must be their subreaper.
void kill_descendants();

}  // namespace sideband::io
