#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <utility>

#include <sideband/core/operation.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/io/storage.hpp>

namespace sideband::io {

/// Tells an errand's function that its result is no longer wanted.
class recall {
public:
    void ask() noexcept { is_asked_ = true; }

    /// Throws `cancelled` if so.
    void heed() const {
        if (is_asked_) throw cancellation("work on files");
    }

private:
    std::atomic<bool> is_asked_ = false;
};

/// Ends once `thread` has. Being cancelled only asks `stop`.
task<> join(const side_thread& thread, recall& stop);

/// A function that blocks on storage, run beside the loop from the moment that this is made.
/// Destroying it recalls the function and waits for it.
template <class T = void>
class errand {
public:
    errand(loop& on, std::function<T(storage&, const recall&)> work)
        : work_(std::move(work)), outcome_(work_.get_future()) {
        storage& disk = on.backend().storage();
        thread_ = disk.run_aside([this, &disk] { work_(disk, stop_); });
    }

    errand(errand&&) = delete;
    ~errand() { stop_.ask(); }

    /// Ends as the function did, even if it is cancelled, which recalls the function. Once only.
    task<T> wait() {
        co_await join(*thread_, stop_);
        co_return outcome_.get();
    }

private:
    std::packaged_task<T(storage&, const recall&)> work_;
    std::future<T> outcome_;
    recall stop_;
    std::unique_ptr<side_thread> thread_;
};

}  // namespace sideband::io
