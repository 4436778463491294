#include "connection_limit.hpp"

namespace sideband::oob {

using seat = connection_limit::seat;

void seat::become(state next) noexcept {
    unlink();
    stop();
    if (state_ != state::none) --limit_->count(state_);
    if (next != state::none) ++limit_->count(next);
    state_ = next;
}

void seat::request() {
    if (limit_ == nullptr) return seated();
    become(state::waiting);
    limit_->waiting_.push_back(*this);
    limit_->balance();
}

void seat::occupy() {
    if (limit_ == nullptr) return;
    become(state::held);
    limit_->balance();
}

void seat::offer_up() {
    if (state_ != state::held) return;
    limit_->evictable_.push_back(*this);
    limit_->balance();
}

void seat::touch() noexcept {
    if (state_ != state::held || !linked()) return;
    unlink();
    limit_->evictable_.push_back(*this);
}

void seat::rise() {
    if (state_ != state::held) return;
    become(state::rising);
    limit_->loop_->start(*this, later_by(limit_->loop_->now(), patience));
}

void seat::release() {
    if (state_ == state::none) return;
    become(state::none);
    limit_->balance();
}

void connection_limit::balance() {
    using enum seat::state;
    while (!waiting_.empty() && count(held) + count(rising) < most_) {
        seat& next = *waiting_.front();
        next.become(held);
        loop_->start(next, later_by(loop_->now(), patience));
        next.seated();
    }
    while (!evictable_.empty() && count(held) + count(waiting) > most_) evictable_.front()->evict();
}

}  // namespace sideband::oob
