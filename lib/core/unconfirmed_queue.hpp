#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

namespace sideband {

/// A stream's items, each kept until its reader has confirmed it. A reader confirms all that it has
/// as it asks for more, so a request that is cancelled, or whose reply is lost, loses nothing.
template <class Item>
class unconfirmed_queue {
public:
    struct entry {
        Item item;
        std::size_t charge;
    };

    /// `charge` counts towards the backlog until the item is confirmed.
    void push(Item item, std::size_t charge) {
        entries_.push_back({std::move(item), charge});
        backlog_ += charge;
    }

    /// Drops what is left of the first `count` that it ever had.
    void confirm(std::uint64_t count) noexcept {
        for (; confirmed_ < count && !empty(); ++confirmed_) {
            backlog_ -= entries_.front().charge;
            entries_.pop_front();
        }
    }

    /// Copies `part` of each of the oldest, until by `weigh` they come to `enough`.
    template <class Weigh, class Part = std::identity>
    [[nodiscard]] auto oldest(std::size_t enough, Weigh weigh, Part part = {}) const {
        std::vector<std::decay_t<std::invoke_result_t<Part, const Item&>>> batch;
        for (std::size_t weight = 0; batch.size() < entries_.size() && weight < enough;)
            weight += weigh(batch.emplace_back(std::invoke(part, entries_[batch.size()].item)));
        return batch;
    }

    [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
    [[nodiscard]] std::size_t backlog() const noexcept { return backlog_; }
    [[nodiscard]] const std::deque<entry>& entries() const noexcept { return entries_; }

private:
    std::deque<entry> entries_;
    std::size_t backlog_ = 0;
    std::uint64_t confirmed_ = 0;
};

}  // namespace sideband
