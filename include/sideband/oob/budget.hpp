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
    };

    explicit budget(std::size_t limit) noexcept;
    budget(budget&&) = delete;
    ~budget();

    [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
    [[nodiscard]] std::size_t held() const noexcept { return held_; }

    /// First windows shrink harmonically, which serves one sender well and thousands adequately.
    void open(account& opened) noexcept {
        opened.window = std::max(std::min(limit_ / 32, max_window) / ++accounts_, cost_of(0));
        windows_ += opened.window;
    }

    void close(account& closed) noexcept {
        if (closed.window == 0) return;
        promised_ -= closed.credit;
        windows_ -= closed.window;
        --accounts_;
        closed = {};
    }

    /// Doubles the window of a sender that ran dry, as far as a third of the budget goes round.
    void widen(account& busy) noexcept {
        const std::size_t wider = std::min({2 * busy.window, limit_ / 16, max_window});
        if (wider <= busy.window || windows_ + wider - busy.window > limit_ / 3) return;
        windows_ += wider - busy.window;
        busy.window = wider;
    }

    [[nodiscard]] static bool is_low(const account& checked) noexcept {
        return checked.credit < checked.window - (checked.window / 4);
    }

    /// Gives the credit added, which is 0 if too little is free to be worth a frame.
    std::size_t top_up(account& topped) noexcept {
        const std::size_t grant = std::min(topped.window - topped.credit, free() / 2);
        if (grant < topped.window / 8) return 0;
        topped.credit += grant;
        promised_ += grant;
        return grant;
    }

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
    static constexpr std::size_t max_window = std::size_t{16} << 20U;

    /// A message that a receive asked for is let in whatever the budget, so this can reach zero.
    [[nodiscard]] std::size_t free() const noexcept {
        return limit_ - std::min(limit_, held_ + promised_);
    }

    [[nodiscard]] std::size_t share(std::size_t left) const noexcept {
        return std::max(limit_ / 256, 4 * std::min(left, max_message_size));
    }

    [[nodiscard]] std::size_t held_by(topic subject) const noexcept;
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
