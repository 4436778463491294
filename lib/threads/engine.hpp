#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>

#include <sideband/threaded_node.hpp>

#include "../io/background_loop.hpp"
#include "call_queue.hpp"
#include "muster.hpp"

namespace sideband::threads {

/// A node on a background loop, which carries out other threads' orders.
class engine {
public:
    /// Blocks until the node has joined.
    engine(const settings& chosen, const rendezvous* way);

    /// Blocks until `work` has ended, and throws what it threw.
    void carry_out(const order& work, duration limit);

    /// Ends the other orders, carries out `farewell`, and ends the thread. Later calls only wait
    /// for that.
    void shut_down(const order& farewell, duration limit);

    /// Whether a thread at a point must ask the loop before it goes on.
    [[nodiscard]] bool is_wanted() const noexcept {
        return is_wanted_.load(std::memory_order_relaxed);
    }

    /// Only for orders.
    threads::muster& muster(node& self) {
        return muster_ ? *muster_ : muster_.emplace(self, is_wanted_);
    }

private:
    task<> live(io::loop& loop, const rendezvous* way, call::ticket joining);
    void refuse_own_thread() const;

    call_queue calls_;
    std::mutex shutting_down_;
    std::optional<threads::muster> muster_;
    std::thread::id own_thread_;
    std::atomic<bool> is_wanted_ = false;
    std::atomic<bool> is_over_ = false;
    std::optional<io::background_loop> background_;
};

}  // namespace sideband::threads
