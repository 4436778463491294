#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sideband/core/list.hpp>
#include <sideband/oob/pattern_index.hpp>

namespace sideband::oob {

/// Something that waits for messages that fit its `key`.
struct posting : index_entry, detail::hook<posting> {};

/// Finds the oldest posting that fits an arrival, in a time that does not grow with their number.
///
/// Messages mostly arrive in the order that receives were posted, so postings are only indexed
/// once an arrival has passed them over. Indexed ones are thus all older than the fresh ones.
class posted_queue {
public:
    [[nodiscard]] bool empty() const noexcept { return fresh_.empty() && shapes_ == 0; }

    /// One of the postings, or null.
    [[nodiscard]] posting* any() const noexcept {
        return fresh_.empty() ? indexed_.front() : fresh_.front();
    }

    /// Gives a posting its place in the order, without queueing it.
    void number(posting& added) noexcept { added.sequence = ++posted_; }

    void post(posting& added) noexcept {
        number(added);
        fresh_.push_back(added);
    }

    /// Gives a posting that was erased its old place.
    void restore(posting& restored) {
        index_fresh();
        index(restored);
    }

    void erase(posting& erased) noexcept {
        erased.unlink();
        if (!erased.indexed()) return;
        index_.erase(erased);
        if (--counts_[erased.key.shape] == 0) shapes_ &= ~(1U << erased.key.shape);
    }

    posting* oldest_for(const pattern& message) {
        if (posting* found = look_up(message)) return found;
        posting* next = fresh_.front();
        if (next == nullptr || next->key.covers(message)) return next;
        index_fresh();
        return look_up(message);
    }

    /// `visit` may erase the posting that it is given.
    template <class Visit>
    void for_each(Visit visit) {
        indexed_.for_each(visit);
        fresh_.for_each(visit);
    }

private:
    posting* look_up(const pattern& message) noexcept {
        index_entry* best = nullptr;
        for (unsigned left = shapes_; left != 0; left &= left - 1) {
            const auto shape = static_cast<unsigned>(std::countr_zero(left));
            index_entry* found = index_.oldest(message.widened(shape));
            if (found != nullptr && (best == nullptr || found->sequence < best->sequence)) {
                best = found;
            }
        }
        return static_cast<posting*>(best);
    }

    void index_fresh() {
        while (posting* next = fresh_.pop_front()) index(*next);
    }

    void index(posting& added) {
        indexed_.push_back(added);
        index_.insert(added);
        ++counts_[added.key.shape];
        shapes_ |= 1U << added.key.shape;
    }

    detail::list<posting, posting> fresh_;
    detail::list<posting, posting> indexed_;
    pattern_index index_;
    std::array<std::size_t, pattern::shapes> counts_{};
    unsigned shapes_ = 0;  ///< A bit for each shape that has indexed postings.
    std::uint64_t posted_ = 0;
};

}  // namespace sideband::oob
