#pragma once

#include <optional>
#include <string>

#include <sideband/io/descriptor.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/io/socket.hpp>

namespace sideband::io {

/// Callers wait without limit for a process that is alive, so one that stays out of descriptors
/// must hang up on them. They cannot know why, so this says it whatever the log's level.
class caller_shedder {
public:
    /// `who` is for that message, and `patience` is how long a shortage may last until then.
    caller_shedder(loop& on, std::string who, duration patience);

    void on_accepted() noexcept { shortage_.reset(); }
    void on_failure(listener& source, const error& cause);

private:
    /// A spell in which no call could be accepted.
    struct shortage {
        time_point first;
        time_point last;
        bool is_reported = false;
    };

    void take_spare();

    loop* loop_;
    std::string who_;
    duration patience_;
    descriptor spare_;  ///< So that callers can be turned away when no other is left.
    std::optional<shortage> shortage_;
};

}  // namespace sideband::io
