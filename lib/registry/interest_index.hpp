#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "entry_set.hpp"

namespace sideband::registry {

/// Finds the queries that select an entry, without visiting the others.
///
/// Each query is filed under the keys that it names, together with something that any container of
/// its must have: its whole spelling, one of its tokens, or nothing.
class interest_index {
public:
    using id_type = std::uint64_t;

    [[nodiscard]] bool empty() const noexcept { return interests_.empty(); }

    /// An id may have several queries.
    void add(id_type id, const query& wanted) {
        interest& filed = interests_[id];
        filed.queries.push_back(wanted);
        const auto file_key = [&](const std::string& key) {
            for (const std::string& anchor : anchors_for(wanted, key)) {
                shelves_[filed.shelves.emplace_back(anchor + key)].insert(id);
            }
        };
        if (wanted.key_list().empty()) file_key(any_key);
        for (const std::string& key : wanted.key_list()) file_key(one_key + key);
    }

    void remove(id_type id) {
        const auto removed = interests_.extract(id);
        if (!removed) return;
        for (const std::string& label : removed.mapped().shelves) {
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
        const auto search = [&](const std::string& anchor) {
            for (const std::string& key : {std::string(any_key), one_key + changed.key}) {
                const auto shelf = shelves_.find(anchor + key);
                if (shelf == shelves_.end()) continue;
                for (const id_type id : shelf->second) {
                    if (std::ranges::any_of(interests_.at(id).queries, selects)) found.insert(id);
                }
            }
        };
        search("");
        search(whole_anchor(changed.container));
        for (const std::string& word : changed.container.words()) search(token_anchor(word));
        return found;
    }

private:
    struct interest {
        std::vector<query> queries;
        std::vector<std::string> shelves;
    };

    static constexpr auto any_key = "*";
    static constexpr auto one_key = "/";

    static std::string whole_anchor(const tokens& container) {
        return '=' + spelling_of(container);
    }
    static std::string token_anchor(const std::string& word) {
        return '+' + std::to_string(word.size()) + ':' + word;
    }

    [[nodiscard]] std::vector<std::string> anchors_for(const query& wanted,
                                                       const std::string& key) const {
        if (wanted.how() == query::match::exactly) return {whole_anchor(wanted.wanted())};
        std::vector<std::string> anchors(wanted.wanted().words().size());
        std::ranges::transform(wanted.wanted().words(), anchors.begin(), token_anchor);
        if (wanted.how() == query::match::any) return anchors;
        if (anchors.empty()) return {""};
        // Any one of its tokens will do, so take the least crowded.
        return {*std::ranges::min_element(anchors, {}, [&](const std::string& anchor) {
            const auto shelf = shelves_.find(anchor + key);
            return shelf == shelves_.end() ? 0 : shelf->second.size();
        })};
    }

    std::unordered_map<id_type, interest> interests_;
    std::unordered_map<std::string, std::set<id_type>> shelves_;
};

}  // namespace sideband::registry
