#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/cr/manifest.hpp>
#include <sideband/oob/endpoint.hpp>

namespace sideband::cr {

class protected_state;

/// Saves and restores one rank, whose application stands still and whose layers have quiesced.
class checkpointer {
public:
    virtual ~checkpointer() = default;

    /// Writes its files into `directory`, durably.
    virtual task<part> save(std::string directory) = 0;

    /// The same, of the rank as it is during this call, which then runs on. Dropping the task gives
    /// the files up.
    virtual task<part> save_in_background(std::string /*directory*/) {
        throw error(errc::not_supported, "this checkpointer cannot write in the background");
    }

    /// After `damaged()`, it may be called again for another snapshot.
    virtual task<> load(std::string directory, part files) = 0;
};

/// What a rank lends to its checkpointer.
struct rank_parts {
    endpoint* self;

    /// For one that saves state.
    protected_state* state = nullptr;

    /// For one that makes images. A restored process wakes inside `save`, and must call this there.
    std::function<void()> rejoin;
};

/// All that the head, the daemons and the ranks know of one checkpointer.
struct checkpointer_kind {
    std::string_view name;  ///< As in `policy::checkpointer`.
    std::unique_ptr<checkpointer> (*make)(rank_parts lent);
    bool saves_in_background = false;

    /// Unless null, it runs on each of a job's hosts before the job starts, and fails if the
    /// checkpointer cannot work there. It is given the head's variables.
    task<> (*check_host)(io::loop& loop, const std::vector<std::string>& environment) = nullptr;

    /// Null unless it makes images of whole processes. Turns this new process into the rank's image
    /// in `snapshot`, and returns only if there is none.
    void (*restore_image)(io::loop& loop, const std::string& snapshot, int rank) = nullptr;
};

template <class Checkpointer>
std::unique_ptr<checkpointer> make_checkpointer(rank_parts lent) {
    return std::make_unique<Checkpointer>(std::move(lent));
}

}  // namespace sideband::cr
