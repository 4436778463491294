#pragma once

#include <array>
#include <cerrno>
#include <concepts>
#include <csignal>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include <sys/uio.h>
#include <unistd.h>

#include <sideband/core/error.hpp>
#include <sideband/core/time.hpp>
#include <sideband/io/network.hpp>

namespace sideband::io {

/// Makes a system call that gives -1 and sets errno on failure, again if a signal interrupts it.
template <class Call>
status system_call(Call call) noexcept {
    for (;;) {
        const auto returned = call();
        if (returned >= 0) return {.value = static_cast<std::size_t>(returned)};
        if (errno != EINTR) return {.error = errno};
    }
}

/// As `system_call`, but throws "`attempt`: cause".
template <class Call>
int checked_call(std::string_view attempt, Call call) {
    const status outcome = system_call(call);
    if (outcome.failed()) throw system_failure(outcome.error, attempt);
    return static_cast<int>(outcome.value);
}

template <class Timespec = timespec>
Timespec to_timespec(duration span) noexcept {
    return {span.count() / std::nano::den, span.count() % std::nano::den};
}

/// Closes a descriptor that no backend owns.
class scoped_descriptor {
public:
    explicit scoped_descriptor(int number = -1) noexcept : number_(number) {}
    scoped_descriptor(scoped_descriptor&& other) noexcept : number_(other.release()) {}
    ~scoped_descriptor() {
        if (number_ >= 0) ::close(number_);
    }

    [[nodiscard]] int get() const noexcept { return number_; }
    int release() noexcept { return std::exchange(number_, -1); }

private:
    int number_;
};

inline sigset_t signal_set(std::span<const int> numbers) noexcept {
    sigset_t set;
    ::sigemptyset(&set);
    for (const int number : numbers) ::sigaddset(&set, number);
    return set;
}

/// Blocks or unblocks some signals in this thread, while it lives.
class signal_mask {
public:
    signal_mask(int how, std::same_as<int> auto... numbers) noexcept
        : set_(signal_set(std::array{numbers...})) {
        ::pthread_sigmask(how, &set_, &before_);
    }
    signal_mask(signal_mask&&) = delete;
    ~signal_mask() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

    /// Takes one of them back, if it was raised while blocked.
    void discard_pending() const noexcept {
        const timespec no_wait{};
        ::sigtimedwait(&set_, nullptr, &no_wait);
    }

private:
    sigset_t set_;
    sigset_t before_{};
};

/// Blocks every signal in this thread, while it lives.
class all_signals_blocked {
public:
    all_signals_blocked() noexcept {
        sigset_t all;
        ::sigfillset(&all);
        ::pthread_sigmask(SIG_SETMASK, &all, &before_);
    }
    all_signals_blocked(all_signals_blocked&&) = delete;
    ~all_signals_blocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

/// Up to `max_spans` spans as the kernel wants them.
class io_vectors {
public:
    template <class Byte>
    explicit io_vectors(std::span<const std::span<Byte>> spans) noexcept
        : size_(std::min(spans.size(), max_spans)) {
        for (std::size_t i = 0; i < size_; ++i) {
            vectors_[i] = {const_cast<std::byte*>(spans[i].data()), spans[i].size()};
        }
    }

    [[nodiscard]] iovec* data() noexcept { return vectors_.data(); }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

private:
    std::array<iovec, max_spans> vectors_;
    std::size_t size_;
};

}  // namespace sideband::io
