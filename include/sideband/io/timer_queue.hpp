#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <sideband/core/time.hpp>

namespace sideband::io {

class timer_queue;

/// A call at a set time, between turns. Destroying the timer stops it.
class timer {
public:
    /// The application's timers stand still while its tasks do.
    enum class purpose : std::uint8_t { service, timeout, sleep };

    [[nodiscard]] bool running() const noexcept { return queue_ != nullptr; }
    inline void stop() noexcept;

protected:
    timer() = default;
    /// Only a timer that is not running may move.
    timer(timer&& /*stopped*/) noexcept {}
    ~timer() { stop(); }

    void set_purpose(purpose is_for) noexcept { purpose_ = is_for; }

private:
    friend timer_queue;

    virtual void expire() noexcept = 0;

    timer_queue* queue_ = nullptr;
    std::uint32_t position_ = 0;
    purpose purpose_ = purpose::service;
};

/// A binary heap whose timers know their place in it, so that stopping one frees its room at once.
/// Timers with one deadline expire in the order that they were started.
class timer_queue {
public:
    timer_queue() = default;
    timer_queue(timer_queue&&) = delete;
    ~timer_queue() {
        for (const entry& each : heap_) each.target->queue_ = nullptr;
    }

    void start(timer& target, time_point deadline);

    [[nodiscard]] time_point next_deadline() const noexcept {
        return heap_.empty() ? never : heap_.front().deadline;
    }

    void expire_until(time_point now) noexcept {
        while (next_deadline() <= now) {
            timer& due = *heap_.front().target;
            remove(due);
            due.expire();
        }
    }

    /// One that never expires does not count.
    [[nodiscard]] bool has(timer::purpose sought) const noexcept;

    /// Moves the application's timers to `other`, each later by `delay`.
    void hand_over(timer_queue& other, duration delay);

    void remove(timer& target) noexcept;

private:
    struct entry {
        time_point deadline;
        std::uint64_t order;
        timer* target;

        bool operator<(const entry& other) const noexcept;
    };

    /// Puts `moved` in the hole at `at`, or wherever above or below it belongs.
    void settle(std::size_t at, entry moved) noexcept;
    void place(std::size_t at, entry item) noexcept;

    std::vector<entry> heap_;
    std::uint64_t started_ = 0;
};

inline void timer::stop() noexcept {
    if (running()) queue_->remove(*this);
}

}  // namespace sideband::io
