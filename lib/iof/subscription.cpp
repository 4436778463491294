#include <sideband/iof/subscription.hpp>

namespace sideband::iof {

task<std::optional<chunk>> subscription::next() {
    co_await refill();
    if (batch_.empty()) co_return std::nullopt;
    co_return batch_[position_++];
}

task<std::span<const chunk>> subscription::next_batch() {
    co_await refill();
    co_return std::span(batch_).subspan(std::exchange(position_, batch_.size()));
}

task<> subscription::refill() {
    while (position_ == batch_.size()) {
        const std::uint64_t known = fetched_;
        std::vector<chunk> fresh = co_await tap_->fetch(known);
        // Another task has fetched these meanwhile.
        if (fetched_ != known) continue;
        fetched_ += fresh.size();
        batch_ = std::move(fresh);
        position_ = 0;
        if (batch_.empty()) co_return;
    }
}

}  // namespace sideband::iof
