#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>

#include <sys/syscall.h>
#include <unistd.h>

#include <sideband/core/error.hpp>

namespace sideband::io {

/// Takes over, while it lives, the signal by which glibc has every thread change its user id. Its
/// calls can neither block that one nor wait for it, so it reaches threads that take no signals.
/// One may exist at a time.
class borrowed_signal {
public:
    using handler = void (*)(int, siginfo_t*, void*);

    static constexpr int number = __SIGRTMIN + 1;

    /// `ours` must `pass_on` those that it did not ask for.
    /// Throws `not_supported` if glibc has never started a thread, and so has no handler.
    explicit borrowed_signal(handler ours) {
        exchange_action(nullptr, &displaced_);
        if (displaced_.act == nullptr)
            throw error(errc::not_supported, "cannot halt a thread that glibc did not start");
        lender = displaced_.act;
        kernel_action taken = displaced_;
        taken.act = ours;
        taken.flags &= ~static_cast<unsigned long>(SA_ONSTACK);
        exchange_action(&taken, nullptr);
    }

    borrowed_signal(borrowed_signal&&) = delete;

    /// glibc's handler ignores any of ours that is still pending.
    ~borrowed_signal() { exchange_action(&displaced_, nullptr); }

    static void pass_on(siginfo_t* about, void* context) noexcept {
        lender.load()(number, about, context);
    }

private:
    /// glibc's `sigaction` refuses this signal, and the kernel's has another layout.
    struct kernel_action {
        handler act;
        unsigned long flags;
        std::uint64_t rest[2];  ///< The mask, after a restorer on some processors.
    };

    static void exchange_action(const kernel_action* wanted, kernel_action* was) noexcept {
        ::syscall(SYS_rt_sigaction, number, wanted, was, sizeof(std::uint64_t));
    }

    /// A handler has no context but what is global.
    static inline std::atomic<handler> lender = nullptr;

    kernel_action displaced_{};
};

}  // namespace sideband::io
