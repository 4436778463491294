#pragma once

#include <concepts>
#include <type_traits>

#include <sideband/core/operation.hpp>
#include <sideband/io/loop.hpp>

namespace sideband::io {

enum class first_try : bool { now, next_turn };

/// Makes a call that never blocks, `status call()`, whenever `descriptor` may be ready, and ends
/// with the first status that is not "would block". An `error` from the call fails it.
/// Cancelling is immediate, since nothing is in progress between calls.
template <std::invocable Call>
class [[nodiscard]] retry final : public operation<retry<Call>, status>, public completion, watch {
    static_assert(std::is_trivially_copyable_v<Call>, "GCC 12 would destroy its captures twice");

public:
    retry(int descriptor, interest wanted, Call call, first_try when = first_try::now) noexcept
        : watch(descriptor, wanted), call_(call), when_(when) {}

    bool begin(fiber& owner) {
        set_duty(owner.duty());
        return operation<retry, status>::begin(owner);
    }

    void start(scheduler& on) noexcept {
        if (when_ == first_try::now) attempt();
        if (!ended()) loop::of(on).start(*this);
    }

    void cancel() noexcept override {
        if (!watching()) return;
        stop_watching();
        fail(cancellation("a wait for I/O"));
    }

    [[nodiscard]] status value() const noexcept { return status_; }

private:
    void attempt() noexcept override {
        try {
            status_ = call_();
            if (status_.would_block()) return;
            succeed();
        } catch (const error& failure) {
            fail(failure);
        }
        stop_watching();
    }

    Call call_;
    first_try when_;
    status status_;
};

}  // namespace sideband::io
