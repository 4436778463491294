#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <sideband/io/backend.hpp>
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

/// A number by which descendants are known once no subreaper is left to hold them. It is kept in
/// their soft limit on file locks: the kernel ignores that, and no fork, exec or setsid changes it.
enum class brand : std::uint64_t {};

/// One that no other process has.
brand make_brand(backend& source) noexcept;

/// Gives it to this process and its descendants, unless their hard limit forbids that.
void wear(brand mark) noexcept;

/// Kills every process that has it, and does not wait for them.
void kill_branded(brand mark);

}  // namespace sideband::io
