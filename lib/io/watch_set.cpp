#include <algorithm>
#include <array>
#include <span>

#include <sideband/io/watch_set.hpp>

namespace sideband::io {

void watch_set::disarm_all() noexcept {
    for (watch* const armed : slots_) {
        if (armed == nullptr) continue;
        remove(*armed);
        add(*armed);
    }
}

bool watch_set::has(duty sought) const noexcept {
    const auto test = [&](const watch& each) { return each.duty_ == sought; };
    return hot_.any_of(test) || std::any_of(slots_.begin(), slots_.end(), [&](const watch* each) {
               return each != nullptr && test(*each);
           });
}

void watch_set::try_hot(time_point now, duration patience) {
    hot_list untried;
    untried.append(hot_);
    for (int kept = 0; watch* next = untried.pop_front();) {
        hot_.push_back(*next);
        next->attempt();
        if (!next->watching()) continue;
        next->hot_since_ = std::min(next->hot_since_, now);
        if (++kept > max_hot || now - next->hot_since_ >= patience) arm(*next);
    }
}

bool watch_set::try_armed(time_point deadline) {
    if (deadline != time_point::min()) {
        while (watch* next = hot_.front()) arm(*next);
    }
    std::array<backend::token, 128> ready;
    for (bool any = false;; deadline = time_point::min()) {
        const std::size_t count = backend_->wait(deadline, ready);
        for (const backend::token id : std::span(ready).first(count)) dispatch(id);
        any = any || count != 0;
        if (count != ready.size()) return any;
    }
}

void watch_set::arm(watch& target) {
    if (vacant_.empty()) {
        slots_.push_back(nullptr);
        vacant_.reserve(slots_.capacity());
        vacant_.push_back(static_cast<std::uint32_t>(slots_.size() - 1));
    }
    serial_ = (serial_ % 0x7fff'ffff) + 1;
    target.unlink();
    target.token_ = (serial_ << 32U) | vacant_.back();
    slots_[vacant_.back()] = &target;
    vacant_.pop_back();
    backend_->arm(target.token_, target.descriptor_, target.wanted_);
}

void watch_set::vacate(watch& target) noexcept {
    slots_[slot_of(target.token_)] = nullptr;
    vacant_.push_back(slot_of(target.token_));
    target.token_ = 0;
}

void watch_set::dispatch(backend::token id) noexcept {
    watch* target = slots_[slot_of(id)];
    if (target == nullptr || target->token_ != id) return;
    vacate(*target);
    add(*target);
    target->attempt();
}

}  // namespace sideband::io
