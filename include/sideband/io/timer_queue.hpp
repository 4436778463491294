#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>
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

    void start(timer& target, time_point deadline) {
        target.stop();
        heap_.push_back({deadline, started_++, &target});
        target.queue_ = this;
        settle(heap_.size() - 1, heap_.back());
    }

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
    [[nodiscard]] bool has(timer::purpose sought) const noexcept {
        return std::any_of(heap_.begin(), heap_.end(), [&](const entry& each) {
            return each.target->purpose_ == sought && each.deadline != never;
        });
    }

    /// Moves the application's timers to `other`, each later by `delay`.
    void hand_over(timer_queue& other, duration delay) {
        std::vector<entry> all = heap_;
        std::sort(all.begin(), all.end());
        for (const entry& each : all) {
            if (each.target->purpose_ != timer::purpose::service)
                other.start(*each.target, later_by(each.deadline, delay));
        }
    }

    void remove(timer& target) noexcept {
        target.queue_ = nullptr;
        const entry last = heap_.back();
        heap_.pop_back();
        if (last.target != &target) settle(target.position_, last);
    }

private:
    struct entry {
        time_point deadline;
        std::uint64_t order;
        timer* target;

        bool operator<(const entry& other) const noexcept {
            return std::tie(deadline, order) < std::tie(other.deadline, other.order);
        }
    };

    /// Puts `moved` in the hole at `at`, or wherever above or below it belongs.
    void settle(std::size_t at, entry moved) noexcept {
        for (; at > 0 && moved < heap_[(at - 1) / 2]; at = (at - 1) / 2) {
            place(at, heap_[(at - 1) / 2]);
        }
        for (std::size_t child = (2 * at) + 1; child < heap_.size(); child = (2 * at) + 1) {
            if (child + 1 < heap_.size() && heap_[child + 1] < heap_[child]) ++child;
            if (moved < heap_[child]) break;
            place(at, heap_[child]);
            at = child;
        }
        place(at, moved);
    }

    void place(std::size_t at, entry item) noexcept {
        heap_[at] = item;
        item.target->position_ = static_cast<std::uint32_t>(at);
    }

    std::vector<entry> heap_;
    std::uint64_t started_ = 0;
};

inline void timer::stop() noexcept {
    if (running()) queue_->remove(*this);
}

}  // namespace sideband::io
