#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "borrowed_signal.hpp"

namespace sideband::io {

struct halted_thread;

/// Keeps the process's other threads still, wherever they are, so that a fork holds all that is
/// needed to make them again. Each waits in a signal handler, with its registers on its own stack.
/// The handler is installed only meanwhile, and only if there are such threads.
///
/// None is kept while it holds a lock of glibc's allocator, so the caller may allocate. It must
/// take no other lock that they may hold, and so must fork by `_Fork`.
class halted_threads {
public:
    /// Throws `not_supported`, naming a thread that will not halt.
    halted_threads();
    halted_threads(halted_threads&&) = delete;

    /// They go on.
    ~halted_threads();

    /// In a fork that was restored in a process namespace of its own: makes them again, with the
    /// ids that they had, which the C library remembers. Ends the process if it cannot.
    void revive() noexcept;

private:
    bool halt_those_running();
    void halt(pid_t id);
    void let_go() noexcept;

    std::vector<std::unique_ptr<halted_thread>> threads_;
    std::optional<borrowed_signal> signal_;
};

}  // namespace sideband::io
