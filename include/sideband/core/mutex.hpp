#pragma once

#include <memory>

#include <sideband/core/condition.hpp>
#include <sideband/core/task.hpp>

namespace sideband {

/// Lets tasks of one loop take turns at something that suspends, in the order that they asked.
class mutex {
    struct unlocker {
        void operator()(mutex* held) const noexcept {
            held->is_held_ = held->turn_.has_waiters();
            held->turn_.notify_one();
        }
    };

public:
    /// The turn passes on when this is dropped.
    using guard = std::unique_ptr<mutex, unlocker>;

    /// Ends when it is the caller's turn. Cancelled, it gives up its place.
    task<guard> lock() {
        if (is_held_) co_await turn_.wait();
        is_held_ = true;
        co_return guard(this);
    }

    [[nodiscard]] bool is_held() const noexcept { return is_held_; }

private:
    bool is_held_ = false;
    condition turn_;
};

}  // namespace sideband
