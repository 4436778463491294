#pragma once

#include <algorithm>

namespace sideband::io {

/// Decides whether an idle loop polls before it sleeps. Polling in vain means that events are rare
/// or that their sender needs our core, so each further miss doubles the waits that go without.
class spin_policy {
public:
    bool should_spin() noexcept {
        if (skips_ == 0) return true;
        --skips_;
        return false;
    }

    void record(bool paid) noexcept {
        misses_ = paid ? misses_ / 2 : std::min(misses_ + 1, max_misses);
        if (!paid && misses_ > forgiven) skips_ = 1U << (misses_ - forgiven);
    }

private:
    static constexpr unsigned forgiven = 2;
    static constexpr unsigned max_misses = 12;

    unsigned misses_ = 0;
    unsigned skips_ = 0;
};

}  // namespace sideband::io
