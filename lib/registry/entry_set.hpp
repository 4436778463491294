#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <sideband/registry/entry.hpp>

#include "limits.hpp"

namespace sideband::registry {

/// One text for a set of tokens, different for any two.
std::string spelling_of(const tokens& container);

/// The entries of one segment. A look-up costs what its result does, not what the segment does.
class entry_set {
public:
    [[nodiscard]] bool empty() const noexcept { return containers_.empty(); }

    [[nodiscard]] std::optional<entry> find(const tokens& container, const std::string& key) const;

    /// In order of container and key. They throw `limit_exceeded` before anything is copied.
    [[nodiscard]] std::vector<entry> select(const query& wanted, quota& looks, quota& bytes) const;
    [[nodiscard]] std::vector<tokens> list(const query& wanted, allowance left) const;

    [[nodiscard]] std::vector<entry> select(const query& wanted, allowance left = {}) const {
        return select(wanted, left.looks, left.reply);
    }

    void assign(const entry& added);
    void erase(const entry& removed);

private:
    struct record {
        registry::value value;
        name owner;
        std::uint64_t version = 0;
    };

    struct container {
        tokens id;
        std::unordered_map<std::string, record> records;
    };

    using keyed_record = std::pair<const std::string, record>;

    /// The containers that have each token, or each key.
    using word_index = std::unordered_map<std::string, std::unordered_set<const container*>>;

    [[nodiscard]] std::vector<const container*> containers_for(const query& wanted,
                                                               quota& looks) const;
    static std::vector<const keyed_record*> records_for(const container& holder,
                                                        const query& wanted, quota& looks);
    const word_index& by_key() const;
    static void strike(word_index& from, const std::string& word, const container& holder);

    std::unordered_map<std::string, container> containers_;  ///< By spelling.
    word_index by_token_;

    /// Kept only from the first query by keys alone, since it makes each new entry cost more.
    mutable std::optional<word_index> by_key_;
};

}  // namespace sideband::registry
