#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/threaded_node.hpp>

namespace sideband::threads {

/// Makes one point of the rank out of a point of each registered thread. It runs on the loop.
///
/// A thread at its point may be what another waits for, by a lock, a barrier or a message through
/// another rank, and none of that can be seen from here. So one that is not soon joined by the rest
/// goes on to its next point, and waits there for longer.
class muster {
public:
    /// It keeps `is_wanted` up to date, for the threads to read at their points.
    muster(node& self, std::atomic<bool>& is_wanted);

    void enrol(std::shared_ptr<const tally> thread);
    void dismiss(const std::shared_ptr<const tally>& thread) noexcept;

    /// One thread's point. Ends when that thread may go on.
    task<> attend();

    /// The same, and then the thread is at a point until `wait` ends.
    task<> attend_during(task<> wait);

private:
    class presence;

    task<> keep_watch();
    task<bool> await_the_rest();
    bool look() noexcept;
    void change_absent(int by) noexcept;
    [[nodiscard]] std::uint64_t most_points() const noexcept;

    io::loop* loop_;
    cr::client* checkpoints_;
    std::atomic<bool>* is_wanted_;
    time_point wanted_since_;
    std::vector<std::shared_ptr<const tally>> threads_;
    int absent_ = 0;
    cr::client::guard for_the_absent_;
    bool has_speaker_ = false;  ///< Whether one is at the rank's point for them all.
    std::uint64_t rounds_ = 0;
    condition changed_;
    scope watch_;
};

}  // namespace sideband::threads
