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
    if (position_ != batch_.size()) co_return;
    const mutex::guard turn = co_await fetching_->lock();
    if (position_ != batch_.size()) co_return;
    std::vector<chunk> fetched = co_await tap_->fetch(fetched_);
    fetched_ += fetched.size();
    batch_ = std::move(fetched);
    position_ = 0;
}

}  // namespace sideband::iof
