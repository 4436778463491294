#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <sideband/threaded_node.hpp>

#include "../io/linux_calls.hpp"

namespace sideband::threads {

/// What calls fail with once their node is leaving.
error node_has_left();

/// One blocking call. It lives on its caller's stack.
class call {
    struct releaser {
        void operator()(call* ended) const noexcept;
    };

public:
    /// The loop's hold on a call. Dropping it wakes the caller, so that none can be forgotten.
    using ticket = std::unique_ptr<call, releaser>;

    call() = default;
    call(const order& to_do, duration allowed) noexcept : work(&to_do), limit(allowed) {}

    /// For the caller: blocks until the ticket is dropped. Throws the failure, or `closed` if the
    /// call was never settled.
    void wait();

    /// For the loop's thread. Null is success.
    void settle(std::exception_ptr failure) noexcept;

    /// For the loop's thread: has the waiting caller run `favour`, and throws what that throws.
    void borrow_caller(const std::function<void()>& favour);

    const order* work = nullptr;
    duration limit{};

private:
    std::mutex guard_;
    std::condition_variable changed_;
    std::function<void()> favour_;
    std::exception_ptr failure_;
    bool is_settled_ = false;
    bool is_released_ = false;
};

/// Takes calls from any thread to a loop. Each thread has at most one in it, which bounds it.
class call_queue {
public:
    struct batch {
        std::vector<call::ticket> calls;
        call::ticket last;  ///< Nothing comes after a batch that has it.
    };

    call_queue();

    /// Each drops `next`, and gives false, if the queue has been closed. The second closes it.
    bool push(call::ticket next);
    bool push_last(call::ticket next);

    /// For the loop: ends once there is a call.
    task<batch> take();

    /// Drops what it holds, and all that comes later.
    void close() noexcept;

private:
    std::mutex guard_;
    batch waiting_;
    bool is_closed_ = false;
    io::scoped_descriptor bell_;
};

}  // namespace sideband::threads
