#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <sideband/oob/pattern.hpp>

namespace sideband::oob {

/// One object's place in a `pattern_index`.
struct index_entry {
    pattern key;
    std::uint64_t sequence = 0;
    index_entry* older = nullptr;  ///< A ring of the entries that share the key; null if in none.
    index_entry* newer = nullptr;
    index_entry* next_key = nullptr;  ///< The bucket's chain, which holds each key's oldest entry.

    [[nodiscard]] bool indexed() const noexcept { return older != nullptr; }
};

/// A hash table from pattern to its entries in sequence order. The entries carry the links, so
/// that matching allocates nothing.
class pattern_index {
public:
    [[nodiscard]] bool empty() const noexcept { return keys_ == 0; }

    [[nodiscard]] index_entry* oldest(const pattern& key) noexcept {
        return empty() ? nullptr : slot(key);
    }

    /// Immediate for a key's newest entry and for its oldest.
    void insert(index_entry& added) {
        if (keys_ == buckets_.size()) grow();
        index_entry*& first = slot(added.key);
        if (first == nullptr) {
            added.older = added.newer = first = &added;
            added.next_key = nullptr;
            ++keys_;
            return;
        }
        index_entry* older = first->older;
        if (added.sequence < first->sequence) {
            added.next_key = first->next_key;
            first = &added;
        } else {
            while (older->sequence > added.sequence) older = older->older;
        }
        added.older = older;
        added.newer = older->newer;
        older->newer = added.newer->older = &added;
    }

    void erase(index_entry& erased) noexcept {
        if (erased.newer == &erased) {
            slot(erased.key) = erased.next_key;
            --keys_;
        } else if (erased.older->sequence > erased.sequence) {
            erased.newer->next_key = erased.next_key;
            slot(erased.key) = erased.newer;
        }
        erased.older->newer = erased.newer;
        erased.newer->older = erased.older;
        erased.older = nullptr;
    }

private:
    index_entry*& bucket(const pattern& key) noexcept {
        return buckets_[key.hash() & (buckets_.size() - 1)];
    }

    /// The link that leads to the oldest entry of `key`, or the null one where it would go.
    index_entry*& slot(const pattern& key) noexcept {
        index_entry** link = &bucket(key);
        while (*link != nullptr && (*link)->key != key) link = &(*link)->next_key;
        return *link;
    }

    void grow();

    std::vector<index_entry*> buckets_;
    std::size_t keys_ = 0;
};

}  // namespace sideband::oob
