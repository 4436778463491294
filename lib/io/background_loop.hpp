#pragma once

#include <functional>
#include <future>
#include <thread>

#include <sideband/io/loop.hpp>

#include "linux_calls.hpp"

namespace sideband::io {

/// A loop on a thread of its own, for work that must go on while its owner computes. The thread
/// takes no signals, and does not spin.
class background_loop {
public:
    /// Calls `start` on the new thread, waits for it, and throws what it throws. The task that it
    /// gives then runs there.
    background_loop(const settings& chosen, const std::function<task<>(loop&)>& start);
    background_loop(background_loop&&) = delete;

    /// Cancels the task, and waits for the thread.
    ~background_loop();

    /// Ends as the task did. It can be cancelled, which leaves the task running, but not repeated.
    task<> wait();

private:
    scoped_descriptor stop_asked_;
    scoped_descriptor ended_;
    std::promise<void> started_;
    std::promise<void> outcome_;
    std::thread thread_;
};

}  // namespace sideband::io
