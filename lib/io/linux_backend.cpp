#include "linux_backend.hpp"

#include <ctime>

#include <sys/random.h>
#include <unistd.h>

#include <sideband/core/invariant.hpp>

#include "linux_calls.hpp"

namespace sideband::io {

void linux_backend::open(backend_choice wanted) {
    wanted_ = wanted;
    refusal_ = {};
    try {
        if (wanted != backend_choice::epoll) waiter_ = make_uring_waiter();
    } catch (const error& refusal) {
        if (wanted == backend_choice::io_uring) throw;
        refusal_ = refusal.code();
    }
    storage_.may_use_rings = waiter_ != nullptr;
    if (!waiter_) waiter_ = make_epoll_waiter();
}

void linux_backend::close_down() noexcept {
    waiter_->release_files();
    waiter_.reset();
}

/// An image may be restored on a host that refuses what the first allowed.
void linux_backend::reopen(time_point stopped_at) {
    clock_shift_ += stopped_at - now();
    open(wanted_);
}

std::size_t linux_backend::wait(time_point deadline, std::span<token> ready) {
    if (deadline == time_point::min()) return waiter_->wait(duration::zero(), ready);
    if (deadline == never) return waiter_->wait(duration::max(), ready);
    return waiter_->wait(std::max(deadline - now(), duration::zero()), ready);
}

time_point linux_backend::coarse_now() noexcept {
    timespec read{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &read);
    return time_point(std::chrono::seconds(read.tv_sec) + duration(read.tv_nsec));
}

void linux_backend::randomize(writable_bytes bytes) noexcept {
    while (!bytes.empty()) {
        const status got = system_call([&] { return ::getrandom(bytes.data(), bytes.size(), 0); });
        detail::invariant(!got.failed(), "the kernel gives random bytes");
        bytes = bytes.subspan(got.value);
    }
}

std::vector<std::string> linux_backend::environment() {
    std::vector<std::string> entries;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        entries.emplace_back(*entry);
    }
    return entries;
}

void linux_backend::write_log(std::string_view line) noexcept {
    host_.write({.number = STDERR_FILENO}, to_bytes(line));
}

void linux_backend::close(int descriptor) noexcept {
    if (waiter_) waiter_->release_files();
    ::close(descriptor);
}

std::unique_ptr<backend> make_linux_backend() { return std::make_unique<linux_backend>(); }

}  // namespace sideband::io
