#pragma once

#include <algorithm>
#include <cstddef>
#include <unordered_map>

#include <sideband/oob/frame.hpp>

namespace sideband::oob {

/// Shares out the memory for unreceived messages. Each byte of it is *held* by a message,
/// *promised* to a sender as credit, or free.
///
/// A topic may hold no more than four times what is still free, so a flood always leaves room for
/// the others, and so does the next flood.
class budget {
public:
    /// One sender's credit. It is topped up towards the window, which grows with demand.
    struct account {
        std::size_t credit = 0;
        std::size_t window = 0;
        std::size_t low_mark = 0;  ///< Credit is renewed once it is below this.
    };

    explicit budget(std::size_t limit) noexcept;
    budget(budget&&) = delete;
    ~budget();

    [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
    [[nodiscard]] std::size_t held() const noexcept { return held_; }

    /// First windows shrink harmonically, which serves one sender well and thousands adequately.
    void open(account& opened) noexcept;

    void close(account& closed) noexcept;

    /// Doubles the window of a sender that ran dry, as far as a third of the budget goes round.
    /// One that has less than an equal part of that third gets more anyway, at the others' cost.
    void widen(account& busy) noexcept;

    [[nodiscard]] static bool is_low(const account& checked) noexcept {
        return checked.credit < checked.low_mark;
    }

    /// Gives the credit added, which is 0 if too little is free to be worth a frame.
    std::size_t top_up(account& topped) noexcept;

    [[nodiscard]] static bool covers(const account& checked, std::size_t cost) noexcept {
        return cost <= checked.credit;
    }

    void spend(account& charged, std::size_t cost) noexcept {
        charged.credit -= cost;
        promised_ -= cost;
    }

    /// Says whether the cost was booked to its topic, which `release` must be told. The first
    /// eighth of the budget is not, so that ordinary traffic pays nothing for fairness.
    bool hold(topic subject, std::size_t cost) {
        held_ += cost;
        if (held_ <= limit_ / 8) [[likely]]
            return false;
        book(subject, cost);
        return true;
    }

    void release(topic subject, std::size_t cost, bool booked) noexcept {
        held_ -= cost;
        if (booked) [[unlikely]]
            unbook(subject, cost);
    }

    /// Lets any message in while no more than `bytes` would then be held, whatever the limit.
    void set_overdraft(std::size_t bytes) noexcept { overdraft_ = bytes; }

    [[nodiscard]] bool may_overdraw(std::size_t cost) const noexcept {
        return held_ + cost <= overdraft_;
    }

    [[nodiscard]] bool admits(topic subject, std::size_t cost) const noexcept {
        return cost <= free() && held_by(subject) + cost <= share(free() - cost);
    }

    [[nodiscard]] bool is_crowded(topic subject) const noexcept {
        return held_by(subject) > share(free());
    }

    [[nodiscard]] bool is_roomy(topic subject) const noexcept {
        return held_by(subject) <= share(free()) / 2;
    }

private:
    /// A message that a receive asked for is let in whatever the budget, so this can reach zero.
    [[nodiscard]] std::size_t free() const noexcept {
        return limit_ - std::min(limit_, held_ + promised_);
    }

    [[nodiscard]] std::size_t share(std::size_t left) const noexcept {
        return std::max(limit_ / 256, 4 * std::min(left, max_message_size));
    }

    [[nodiscard]] std::size_t held_by(topic subject) const noexcept;
    [[nodiscard]] std::size_t equal_part() const noexcept;
    void set_window(account& changed, std::size_t window) noexcept;
    void book(topic subject, std::size_t cost);
    void unbook(topic subject, std::size_t cost) noexcept;

    std::size_t limit_;
    std::size_t held_ = 0;
    std::size_t promised_ = 0;
    std::size_t windows_ = 0;
    std::size_t accounts_ = 0;
    std::size_t overdraft_ = 0;
    std::unordered_map<topic, std::size_t> by_topic_;
};

}  // namespace sideband::oob
