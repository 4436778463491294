#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <sideband/core/list.hpp>
#include <sideband/core/scheduler.hpp>
#include <sideband/core/time.hpp>
#include <sideband/io/backend.hpp>

namespace sideband::io {

class watch_set;

/// A call that would have blocked, to be tried again between turns until it does not.
/// Destroying the watch stops it.
class watch : public sideband::detail::hook<watch> {
public:
    [[nodiscard]] bool watching() const noexcept { return set_ != nullptr; }
    inline void stop_watching() noexcept;

protected:
    watch(int descriptor, interest wanted) noexcept : descriptor_(descriptor), wanted_(wanted) {}
    watch(watch&&) noexcept = default;
    ~watch() { stop_watching(); }

    void set_duty(duty of) noexcept { duty_ = of; }

private:
    friend watch_set;

    /// Makes the call, and calls `stop_watching` unless it would still block.
    virtual void attempt() noexcept = 0;

    watch_set* set_ = nullptr;
    int descriptor_;
    interest wanted_;
    duty duty_ = duty::service;
    backend::token token_ = 0;  ///< Zero unless it is armed.
    time_point hot_since_;
};

/// A loop's watches. A new one is *hot*: it is simply tried at every poll, which answers about a
/// microsecond sooner than the kernel's notification would. Once it has been quiet for a while, or
/// newer ones crowd it out, it is *armed* in the backend and costs nothing more.
class watch_set {
public:
    explicit watch_set(backend& source) noexcept : backend_(&source) {}

    void add(watch& added) noexcept {
        added.set_ = this;
        added.hot_since_ = never;
        hot_.push_front(added);
    }

    void add_armed(watch& added) {
        added.set_ = this;
        arm(added);
    }

    void remove(watch& removed) noexcept {
        removed.set_ = nullptr;
        removed.unlink();
        if (removed.token_ == 0) return;
        backend_->disarm(removed.token_, removed.descriptor_);
        vacate(removed);
    }

    /// Makes every watch hot, so that the backend holds none.
    void disarm_all() noexcept {
        for (watch* const armed : slots_) {
            if (armed == nullptr) continue;
            remove(*armed);
            add(*armed);
        }
    }

    [[nodiscard]] bool empty() const noexcept {
        return hot_.empty() && vacant_.size() == slots_.size();
    }

    [[nodiscard]] bool has_hot() const noexcept { return !hot_.empty(); }

    [[nodiscard]] bool has(duty sought) const noexcept {
        const auto test = [&](const watch& each) { return each.duty_ == sought; };
        return hot_.any_of(test) ||
               std::any_of(slots_.begin(), slots_.end(),
                           [&](const watch* each) { return each != nullptr && test(*each); });
    }

    /// Tries each hot watch, and arms those that have been hot for `patience`.
    void try_hot(time_point now, duration patience) {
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

    /// Tries the armed watches that the backend reports, waiting until `deadline` for one. Says
    /// whether there were any.
    bool try_armed(time_point deadline) {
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

private:
    using hot_list = sideband::detail::list<watch, watch>;

    static constexpr int max_hot = 2;

    /// A token is a slot and, above it, a serial number that tells a stale report from a live one.
    static std::uint32_t slot_of(backend::token id) noexcept {
        return static_cast<std::uint32_t>(id);
    }

    void arm(watch& target) {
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

    void vacate(watch& target) noexcept {
        slots_[slot_of(target.token_)] = nullptr;
        vacant_.push_back(slot_of(target.token_));
        target.token_ = 0;
    }

    void dispatch(backend::token id) noexcept {
        watch* target = slots_[slot_of(id)];
        if (target == nullptr || target->token_ != id) return;
        vacate(*target);
        add(*target);
        target->attempt();
    }

    backend* backend_;
    hot_list hot_;  ///< Newest first.
    std::vector<watch*> slots_;
    std::vector<std::uint32_t> vacant_;
    std::uint64_t serial_ = 0;
};

inline void watch::stop_watching() noexcept {
    if (watching()) set_->remove(*this);
}

}  // namespace sideband::io
