#pragma once

#include <cstdint>
#include <string>

#include <sideband/core/task.hpp>

namespace sideband {

/// Where a process stands in a checkpoint.
enum class occasion : std::uint8_t {
    prepare,    ///< A snapshot is about to be taken.
    proceed,    ///< It has been taken, and the job continues.
    restart,    ///< This process has been restored from it.
    terminate,  ///< It has been taken, and the job is about to be ended.
    error,      ///< It has failed, and the job continues.
};

/// As the enumerators, but "continue" for `proceed`.
std::string to_string(occasion when);

/// A layer that must be at rest while a snapshot is taken. Layers quiesce from the top down and
/// resume from the bottom up. Each that has quiesced is resumed, even if a later step fails.
class participant {
public:
    virtual ~participant() = default;

    /// Throwing fails the checkpoint, and this one is then not resumed.
    virtual task<> quiesce() = 0;
    virtual task<> resume(occasion outcome) = 0;
};

}  // namespace sideband
