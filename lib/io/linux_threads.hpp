#pragma once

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
    const all_signals_blocked meanwhile;
    return std::thread(body);
}

}  // namespace sideband::io
