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

    [[nodiscard]] bool has_entry(unsigned shape) const noexcept {
        const entry* each = entries;
        while (each != nullptr && each->key.shape != shape) each = each->sibling;
        return each != nullptr;
    }

    void adopt(entry& given) noexcept {
        given.sequence = sequence;
        given.owner = this;
        given.sibling = std::exchange(entries, &given);
    }
};

/// Finds the oldest message that fits a receive, in amortised constant time.
///
/// Receives mostly want the very oldest message. Only when one does not are the messages indexed,
/// each at most once for each shape of pattern that asks. In a run of messages that share a source
/// and a tag, the first has the entries and passes them on, so indexing a flood takes no memory.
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
        // It may have split a run in two.
        for (queued* each : {&added, messages_.after(added)}) {
            for (unsigned shape = 0; each != nullptr && shape < pattern::shapes; ++shape) {
                if (lacks_entry(*each, shape)) index(*each, shape);
            }
        }
    }

    void erase(queued& erased) noexcept {
        while (queued::entry* next = erased.entries) {
            erased.entries = next->sibling;
            queued* const heir = messages_.after(erased);
            if (heir != nullptr && heir->key == erased.key && lacks_entry(*heir, next->key.shape)) {
                heir->adopt(*next);
            } else {
                index_.erase(*next);
                entries_.discard(*next);
            }
        }
        erased.unlink();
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

    [[nodiscard]] bool lacks_entry(const queued& message, unsigned shape) const noexcept {
        return message.sequence <= indexed_through_[shape] && !message.has_entry(shape);
    }

    void index(queued& message, unsigned shape) {
        const queued* const previous = messages_.before(message);
        if (previous != nullptr && previous->key == message.key) return;
        queued::entry& added = entries_.make();
        added.key = message.key.widened(shape);
        message.adopt(added);
        index_.insert(added);
    }

    detail::list<queued, queued> messages_;
    pattern_index index_;
    recycler<queued::entry> entries_;
    std::array<std::uint64_t, pattern::shapes> indexed_through_{};
    std::uint64_t newest_indexed_ = 0;
};

}  // namespace sideband::oob
