#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <sideband/core/task.hpp>

namespace sideband::io {

/// The caller's own number for a child.
using child_id = std::uint64_t;

/// Above the descriptors that shell scripts choose for themselves.
inline constexpr int channel_descriptor = 20;

struct child_spec {
    std::vector<std::string> command;      ///< The program is looked up in the child's PATH.
    std::vector<std::string> environment;  ///< All of it.
    std::string directory;
    std::string origin;     ///< Where to look for a relative program that is not in `directory`.
    std::vector<int> cpus;  ///< If empty, any.
    int channel = -1;       ///< Unless -1, one of ours that becomes its `channel_descriptor`.
};

struct child_event {
    enum class kind : std::uint8_t {
        started,       ///< `value` is its process id.
        cannot_enter,  ///< Its directory; `value` is an errno, as for the next.
        cannot_execute,
        lacks_interpreter,  ///< The program is there, but what would run it is not.
        exited,             ///< `value` is its exit code.
        signalled,          ///< `value` is the signal.
        group_empty,        ///< It has ended, and so has all that was in its process group.
    };

    child_id child = 0;
    kind what = kind::started;
    int value = 0;
};

/// Starts child processes, each in a process group of its own, and sees to it that neither they nor
/// the rest of its `custody` outlive it or this process, however either ends.
///
/// Requests take effect in order, and cannot be cancelled once begun.
class keeper {
public:
    keeper(keeper&&) = delete;

    /// Kills all that is left, and waits until it has gone.
    virtual ~keeper() = default;

    /// `streams` become its descriptors 0, 1 and 2; -1 stands for /dev/null.
    virtual task<> spawn(child_id child, const child_spec& spec, std::array<int, 3> streams) = 0;

    /// To the process group of each. It ends once they have been sent, which `events` finds out.
    virtual task<> signal(std::vector<child_id> children, int number) = 0;

    /// Kills what is left of their groups, and forgets them. Descendants that have left those
    /// groups are killed whenever no child remains.
    virtual task<> release(std::vector<child_id> children) = 0;

    /// With `custody::groups`, lets a child outlive us. Until then it is reported and signalled as
    /// before.
    virtual task<> disown(child_id child) = 0;

    /// One or more. Fails with `peer_lost` if the keeper was killed, and its children with it.
    virtual task<std::vector<child_event>> events() = 0;

protected:
    keeper() = default;
};

}  // namespace sideband::io
