#pragma once

#include <memory>
#include <thread>

#include <sys/eventfd.h>

#include "linux_calls.hpp"

namespace sideband::io {

/// A descriptor by which one thread wakes another.
inline int make_event() {
    return checked_call("cannot start a thread",
                        [] { return ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); });
}

/// A thread inherits its mask, so this leaves no moment at which it could take a signal.
template <class Body>
std::thread start_without_signals(Body body) {
    sigset_t all;
    ::sigfillset(&all);
    sigset_t before;
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto restore = [](sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); };
    const std::unique_ptr<sigset_t, decltype(restore)> restorer(&before, restore);
    return std::thread(body);
}

}  // namespace sideband::io
