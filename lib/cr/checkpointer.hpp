#pragma once

#include <string>

#include <sideband/core/task.hpp>
#include <sideband/cr/manifest.hpp>

namespace sideband::cr {

/// Saves and restores one rank, whose application stands still and whose layers have quiesced.
class checkpointer {
public:
    virtual ~checkpointer() = default;

    /// Writes its files into `directory`, durably.
    virtual task<part> save(std::string directory) = 0;

    /// The same in two steps, between which the rank may run.
    virtual void begin_save(std::string directory) = 0;
    virtual task<part> finish_save() = 0;

    /// Gives up what `begin_save` began, if anything.
    virtual void abandon_save() noexcept = 0;

    /// After `damaged()`, it may be called again for another snapshot.
    virtual task<> load(std::string directory, part files) = 0;
};

}  // namespace sideband::cr
