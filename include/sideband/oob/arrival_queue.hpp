#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include <sideband/core/list.hpp>
#include <sideband/oob/pattern_index.hpp>
#include <sideband/oob/recycler.hpp>

namespace sideband::oob {

/// A message's place in the order of arrival.
struct queued : detail::hook<queued> {
    /// Its entry under one shape of pattern.
    struct entry : index_entry {
        queued* owner = nullptr;
        entry* sibling = nullptr;
    };

    pattern key;
    std::uint64_t sequence = 0;
    entry* entries = nullptr;
};

/// Finds the oldest message that fits a receive, in amortised constant time.
///
/// Receives mostly want the very oldest message. Only when one does not are the messages indexed,
/// each at most once for each shape of pattern that asks.
class arrival_queue {
public:
    [[nodiscard]] queued* front() const noexcept { return messages_.front(); }

    template <class Visit>
    void for_each(Visit visit) const {
        messages_.for_each(visit);
    }

    /// By its `sequence`, which need not be the newest.
    void insert(queued& added) {
        messages_.insert_in_order(added);
        if (added.sequence > newest_indexed_) [[likely]]
            return;
        for (unsigned shape = 0; shape < pattern::shapes; ++shape) {
            if (added.sequence <= indexed_through_[shape]) index(added, shape);
        }
    }

    void erase(queued& erased) noexcept {
        erased.unlink();
        while (queued::entry* next = erased.entries) {
            erased.entries = next->sibling;
            index_.erase(*next);
            entries_.discard(*next);
        }
    }

    /// Merges the messages that are newer than the first of `into` with it, in order, so that all
    /// of them can then be inserted one by one at no more than the usual cost.
    void rewind(detail::list<queued, queued>& into) noexcept {
        detail::list<queued, queued> merged;
        while (queued* last = into.back()) {
            if (queued* ours = messages_.back();
                ours != nullptr && ours->sequence > last->sequence) {
                last = ours;
            }
            erase(*last);
            merged.push_front(*last);
        }
        into.append(merged);
    }

    queued* oldest_for(const pattern& wanted) {
        queued* first = front();
        if (first == nullptr || wanted.covers(first->key)) [[likely]]
            return first;
        catch_up(wanted.shape);
        auto* found = static_cast<queued::entry*>(index_.oldest(wanted));
        return found != nullptr ? found->owner : nullptr;
    }

private:
    void catch_up(unsigned shape) {
        std::uint64_t& through = indexed_through_[shape];
        queued* first = nullptr;
        for (queued* each = messages_.back(); each != nullptr && each->sequence > through;
             each = messages_.before(*each)) {
            first = each;
        }
        for (queued* each = first; each != nullptr; each = messages_.after(*each)) {
            index(*each, shape);
            through = each->sequence;
        }
        newest_indexed_ = std::max(newest_indexed_, through);
    }

    void index(queued& message, unsigned shape) {
        queued::entry& added = entries_.make();
        added.key = message.key.widened(shape);
        added.sequence = message.sequence;
        added.owner = &message;
        index_.insert(added);
        added.sibling = std::exchange(message.entries, &added);
    }

    detail::list<queued, queued> messages_;
    pattern_index index_;
    recycler<queued::entry> entries_;
    std::array<std::uint64_t, pattern::shapes> indexed_through_{};
    std::uint64_t newest_indexed_ = 0;
};

}  // namespace sideband::oob
