#pragma once

#include <cstddef>
#include <cstdint>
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
    void disarm_all() noexcept;

    [[nodiscard]] bool empty() const noexcept {
        return hot_.empty() && vacant_.size() == slots_.size();
    }

    [[nodiscard]] bool has_hot() const noexcept { return !hot_.empty(); }

    [[nodiscard]] bool has(duty sought) const noexcept;

    /// Tries each hot watch, and arms those that have been hot for `patience`.
    void try_hot(time_point now, duration patience);

    /// Tries the armed watches that the backend reports, waiting until `deadline` for one. Says
    /// whether there were any.
    bool try_armed(time_point deadline);

private:
    using hot_list = sideband::detail::list<watch, watch>;

    static constexpr int max_hot = 2;

    /// A token is a slot and, above it, a serial number that tells a stale report from a live one.
    static std::uint32_t slot_of(backend::token id) noexcept {
        return static_cast<std::uint32_t>(id);
    }

    void arm(watch& target);

    void vacate(watch& target) noexcept;

    void dispatch(backend::token id) noexcept;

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
