#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "entry_set.hpp"

namespace sideband::registry {

/// Finds the queries that select an entry, without visiting the others.
///
/// Each query is filed under the keys that it names, together with something that any container of
/// its must have: its whole spelling, one of its tokens, or nothing. The labels are hashes, so
/// that a query with many keys does not cost a copy of its tokens for each.
class interest_index {
public:
    using id_type = std::uint64_t;

    [[nodiscard]] bool empty() const noexcept { return interests_.empty(); }

    /// An id may have several queries.
    void add(id_type id, const query& wanted) {
        interest& filed = interests_[id];
        filed.queries.push_back(wanted);
        const std::vector<label_type> anchors = anchors_of(wanted);
        const auto file_key = [&](label_type key) {
            const auto file = [&](label_type anchor) {
                shelves_[filed.shelves.emplace_back(joined(anchor, key))].insert(id);
            };
            if (wanted.how() == query::match::any) {
                std::ranges::for_each(anchors, file);
            } else {
                file(least_crowded(anchors, key));
            }
        };
        if (wanted.key_list().empty()) file_key(anything);
        for (const std::string& key : wanted.key_list()) file_key(hash_of(key));
    }

    void remove(id_type id) {
        const auto removed = interests_.extract(id);
        if (!removed) return;
        for (const label_type label : removed.mapped().shelves) {
            const auto shelf = shelves_.find(label);
            if (shelf != shelves_.end() && shelf->second.erase(id) != 0 && shelf->second.empty())
                shelves_.erase(shelf);
        }
    }

    [[nodiscard]] std::set<id_type> interested_in(const entry& changed) const {
        std::set<id_type> found;
        if (empty()) return found;
        const auto selects = [&](const query& each) {
            return each.selects(changed.container) &&
                   (each.key_list().empty() ||
                    std::ranges::binary_search(each.key_list(), changed.key));
        };
        const label_type own_key = hash_of(changed.key);
        const auto search = [&](label_type anchor) {
            for (const label_type key : {anything, own_key}) {
                const auto shelf = shelves_.find(joined(anchor, key));
                if (shelf == shelves_.end()) continue;
                for (const id_type id : shelf->second) {
                    if (std::ranges::any_of(interests_.at(id).queries, selects)) found.insert(id);
                }
            }
        };
        search(anything);
        search(hash_of(spelling_of(changed.container)));
        for (const std::string& word : changed.container.words()) search(hash_of(word));
        return found;
    }

private:
    using label_type = std::size_t;

    struct interest {
        std::vector<query> queries;
        std::vector<label_type> shelves;
    };

    static constexpr label_type anything = 0;

    static label_type hash_of(std::string_view text) noexcept {
        return std::hash<std::string_view>()(text);
    }
    static label_type joined(label_type anchor, label_type key) noexcept {
        return (anchor * 31) + key;
    }

    static std::vector<label_type> anchors_of(const query& wanted) {
        if (wanted.how() == query::match::exactly) return {hash_of(spelling_of(wanted.wanted()))};
        std::vector<label_type> anchors(wanted.wanted().words().size());
        std::ranges::transform(wanted.wanted().words(), anchors.begin(), hash_of);
        return anchors;
    }

    /// Where a container must have all of them, any one will do.
    [[nodiscard]] label_type least_crowded(const std::vector<label_type>& anchors,
                                           label_type key) const {
        if (anchors.empty()) return anything;
        return *std::ranges::min_element(anchors, {}, [&](label_type anchor) {
            const auto shelf = shelves_.find(joined(anchor, key));
            return shelf == shelves_.end() ? 0 : shelf->second.size();
        });
    }

    std::unordered_map<id_type, interest> interests_;
    std::unordered_map<label_type, std::set<id_type>> shelves_;
};

}  // namespace sideband::registry
