#pragma once

#include <cstddef>

#include <sideband/core/list.hpp>
#include <sideband/core/time.hpp>

namespace sideband::io {

/// Looks for work that other processes leave in shared memory, of which no descriptor tells.
/// Once started on a loop it is polled between turns, until that loop is about to sleep.
class poller : public sideband::detail::hook<poller> {
public:
    /// Acts on what has come, and says whether anything had. `now` may be a little stale.
    virtual bool poll(time_point now) noexcept = 0;

    /// Sees to it that a descriptor tells of whatever comes next, and leaves the loop. If something
    /// has come meanwhile, it stays.
    virtual void doze() noexcept = 0;

    /// How many processes it is waiting on.
    [[nodiscard]] virtual std::size_t breadth() const noexcept = 0;

protected:
    poller() = default;
    poller(poller&&) = default;
    ~poller() = default;
};

}  // namespace sideband::io
