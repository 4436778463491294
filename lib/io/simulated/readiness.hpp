#pragma once

#include <set>
#include <span>
#include <unordered_map>
#include <utility>

#include "network.hpp"

namespace sideband::io::simulated {

/// What one loop has armed, in the order in which it will be ready.
class readiness {
public:
    using token = backend::token;

    explicit readiness(const fabric& over) noexcept : fabric_(&over) {}

    void arm(token id, int descriptor, interest wanted) {
        armed_[id] = {descriptor, wanted};
        by_descriptor_.emplace(descriptor, id);
        reschedule(id);
    }

    void disarm(token id) noexcept {
        const auto entry = armed_.extract(id);
        if (!entry) return;
        by_descriptor_.erase({entry.mapped().descriptor, id});
        by_time_.erase({entry.mapped().due, id});
    }

    /// For each descriptor that the fabric says has changed.
    void reconsider(int descriptor) {
        for (auto each = by_descriptor_.lower_bound({descriptor, 0});
             each != by_descriptor_.end() && each->first == descriptor; ++each)
            reschedule(each->second);
    }

    [[nodiscard]] time_point next_due() const noexcept {
        return by_time_.empty() ? never : by_time_.begin()->first;
    }

    /// Disarms those that are due, and gives the count put in `ready`.
    std::size_t take(time_point now, std::span<token> ready) noexcept {
        std::size_t count = 0;
        while (count < ready.size() && next_due() <= now)
            disarm(ready[count++] = by_time_.begin()->second);
        return count;
    }

private:
    struct wanted_event {
        int descriptor;
        interest wanted;
        time_point due = never;
    };

    void reschedule(token id) {
        wanted_event& event = armed_.at(id);
        const time_point due = fabric_->ready_at(event.descriptor, event.wanted);
        if (due == event.due) return;
        by_time_.erase({std::exchange(event.due, due), id});
        if (due != never) by_time_.emplace(due, id);
    }

    const fabric* fabric_;
    std::unordered_map<token, wanted_event> armed_;
    std::set<std::pair<int, token>> by_descriptor_;
    std::set<std::pair<time_point, token>> by_time_;
};

}  // namespace sideband::io::simulated
