#include "call_queue.hpp"

#include <sideband/io/retry.hpp>

#include "../io/linux_threads.hpp"

namespace sideband::threads {

error node_has_left() { return {errc::closed, "this node has left its job"}; }

/// It notifies under the lock, since the caller destroys the call as soon as it has that.
void call::releaser::operator()(call* ended) const noexcept {
    const std::lock_guard lock(ended->guard_);
    ended->is_released_ = true;
    ended->changed_.notify_all();
}

void call::wait() {
    std::unique_lock lock(guard_);
    for (;;) {
        changed_.wait(lock, [this] { return is_released_ || favour_; });
        if (is_released_) break;
        std::exchange(favour_, nullptr)();
        changed_.notify_all();
    }
    if (!is_settled_) throw node_has_left();
    if (failure_) std::rethrow_exception(failure_);
}

void call::settle(std::exception_ptr failure) noexcept {
    is_settled_ = true;
    failure_ = std::move(failure);
}

void call::borrow_caller(const std::function<void()>& favour) {
    std::exception_ptr thrown;
    std::unique_lock lock(guard_);
    favour_ = [&] {
        try {
            favour();
        } catch (...) {
            thrown = std::current_exception();
        }
    };
    changed_.notify_all();
    changed_.wait(lock, [this] { return !favour_; });
    if (thrown) std::rethrow_exception(thrown);
}

call_queue::call_queue() : bell_(io::make_event()) {}

bool call_queue::push(call::ticket next) {
    std::unique_lock lock(guard_);
    if (is_closed_) return false;
    waiting_.calls.push_back(std::move(next));
    const bool is_first = waiting_.calls.size() == 1;
    // Or the loop's thread, woken on this core, would at once wait for the lock.
    lock.unlock();
    if (is_first) ::eventfd_write(bell_.get(), 1);
    return true;
}

bool call_queue::push_last(call::ticket next) {
    const std::lock_guard lock(guard_);
    if (std::exchange(is_closed_, true)) return false;
    waiting_.last = std::move(next);
    ::eventfd_write(bell_.get(), 1);
    return true;
}

task<call_queue::batch> call_queue::take() {
    // The bell only wakes the loop. An image has its count from a later moment than the queue.
    co_await io::retry(bell_.get(), io::interest::read, [this] {
        eventfd_t rings = 0;
        ::eventfd_read(bell_.get(), &rings);
        const std::lock_guard lock(guard_);
        return io::status{.error = waiting_.calls.empty() && !waiting_.last ? EAGAIN : 0};
    });
    const std::lock_guard lock(guard_);
    co_return std::exchange(waiting_, batch());
}

void call_queue::close() noexcept {
    const std::lock_guard lock(guard_);
    is_closed_ = true;
    waiting_ = batch();
}

}  // namespace sideband::threads
