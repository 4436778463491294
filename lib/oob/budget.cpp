#include <algorithm>
#include <utility>

#include <sideband/oob/budget.hpp>

namespace sideband::oob {
namespace {

constexpr std::size_t max_window = std::size_t{16} << 20U;

/// With more senders than this, the others keep the receiver busy while one waits for credit.
constexpr std::size_t few_accounts = 32;

}  // namespace

budget::budget(std::size_t limit) noexcept : limit_(limit) {}

budget::~budget() = default;

void budget::open(account& opened) noexcept {
    set_window(opened, std::max(std::min(limit_ / 32, max_window) / ++accounts_, cost_of(0)));
}

void budget::close(account& closed) noexcept {
    if (closed.window == 0) return;
    promised_ -= closed.credit;
    windows_ -= closed.window;
    --accounts_;
    closed = {};
}

void budget::widen(account& busy) noexcept {
    std::size_t wider = std::min({2 * busy.window, limit_ / 16, max_window});
    const std::size_t others = windows_ - busy.window;
    if (others + wider > limit_ / 3) wider = std::min(wider, equal_part());
    // Those who have too much give it up only as they send, and some may never send again.
    if (wider > busy.window && others + wider <= limit_ / 8 * 3) set_window(busy, wider);
}

std::size_t budget::top_up(account& topped) noexcept {
    if (windows_ > limit_ / 3 && topped.window > equal_part())
        set_window(topped, std::max({topped.window / 2, equal_part(), topped.credit}));
    const std::size_t grant = std::min(topped.window - topped.credit, free() / 2);
    if (grant < topped.window / 8) return 0;
    topped.credit += grant;
    promised_ += grant;
    return grant;
}

std::size_t budget::equal_part() const noexcept {
    return std::max(limit_ / 3 / std::max<std::size_t>(accounts_, 1), cost_of(0));
}

/// Early grants keep a stream going, and late ones wake a crowd less often.
void budget::set_window(account& changed, std::size_t window) noexcept {
    windows_ += window - std::exchange(changed.window, window);
    changed.low_mark = accounts_ <= few_accounts ? window - (window / 4) : window / 4;
}

std::size_t budget::held_by(topic subject) const noexcept {
    const auto found = by_topic_.find(subject);
    return found == by_topic_.end() ? 0 : found->second;
}

void budget::book(topic subject, std::size_t cost) { by_topic_[subject] += cost; }

void budget::unbook(topic subject, std::size_t cost) noexcept {
    const auto found = by_topic_.find(subject);
    found->second -= cost;
    if (found->second == 0) by_topic_.erase(found);
}

}  // namespace sideband::oob
