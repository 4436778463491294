#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <sideband/registry/entry.hpp>

namespace sideband::registry {

/// One text for a set of tokens, different for any two.
std::string spelling_of(const tokens& container);

/// About the memory that an entry takes.
std::size_t weight_of(const entry& each) noexcept;

/// The entries of one segment. A look-up costs what its result does, not what the segment does.
class entry_set {
public:
    [[nodiscard]] bool empty() const noexcept { return containers_.empty(); }

    [[nodiscard]] std::optional<entry> find(const tokens& container, const std::string& key) const;

    /// In order of container and key.
    [[nodiscard]] std::vector<entry> select(const query& wanted) const;
    [[nodiscard]] std::vector<tokens> list(const query& wanted) const;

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

    [[nodiscard]] std::vector<const container*> containers_for(const query& wanted) const;

    std::unordered_map<std::string, container> containers_;  ///< By spelling.
    std::unordered_map<std::string, std::unordered_set<const container*>> by_token_;
};

}  // namespace sideband::registry
