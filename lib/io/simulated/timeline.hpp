#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <ucontext.h>

#include <sideband/core/time.hpp>

namespace sideband::io::simulated {

class strand;

/// Virtual time, and the strands that take turns in it on the one real thread.
class timeline {
public:
    timeline() = default;
    timeline(timeline&&) = delete;
    ~timeline();

    [[nodiscard]] const time_point& now() const noexcept { return now_; }

    [[nodiscard]] time_point next_due() const noexcept {
        return agenda_.empty() ? never : agenda_.begin()->first.first;
    }

    /// Moves on to the strand that is due next, and runs it until it sleeps or ends.
    void step();

    /// Inside a strand. It ends sooner if the strand is woken.
    void sleep_until(time_point due) noexcept;

    /// The same, whether or not it is woken.
    void pass(duration span) noexcept;

private:
    friend strand;

    /// The time, and then the order of asking.
    using slot = std::pair<time_point, std::uint64_t>;

    std::byte* take_stack();

    time_point now_;
    std::uint64_t slots_given_ = 0;
    std::map<slot, strand*> agenda_;
    strand* running_ = nullptr;
    ucontext_t own_context_{};
    const void* own_stack_ = nullptr;  ///< With its size, for AddressSanitizer.
    std::size_t own_stack_size_ = 0;
    std::vector<std::byte*> spare_stacks_;
};

/// A simulated thread: a function on a stack of its own, so that it can block.
class strand {
public:
    /// `work` is due at once, and must not throw. It must have ended before this is destroyed.
    strand(timeline& on, std::function<void()> work);
    strand(strand&&) = delete;
    ~strand();

    [[nodiscard]] bool has_ended() const noexcept { return has_ended_; }

    /// Ends its present sleep by then.
    void wake_by(time_point due);

private:
    friend timeline;

    /// `makecontext` passes only ints.
    static void enter(unsigned high, unsigned low) noexcept;

    timeline* timeline_;
    std::function<void()> work_;
    std::byte* stack_;
    ucontext_t context_{};
    timeline::slot slot_{never, 0};
    bool has_ended_ = false;
};

}  // namespace sideband::io::simulated
