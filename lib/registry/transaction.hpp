#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <sideband/registry/batch.hpp>

#include "entry_set.hpp"

namespace sideband::registry {

/// What a whole store has in common.
struct store_totals {
    std::size_t limit_bytes = 0;
    std::size_t bytes = 0;
    std::uint64_t version = 0;
};

/// Applies operations to a segment's entries, and undoes them all unless it is committed.
class transaction {
public:
    transaction(entry_set& entries, store_totals& totals, name who, allowance given = {}) noexcept
        : entries_(&entries), totals_(&totals), who_(who), left_(given) {}
    transaction(transaction&&) = delete;
    ~transaction();

    outcome apply(const operation& next);

    /// Replaces `present` with `made`, checking nothing.
    void put(entry made, std::optional<entry> present);

    /// Gives the changes, in order.
    std::vector<event> commit();

private:
    struct change {
        event made;
        std::optional<entry> before;
    };

    outcome write(const operation& next);
    void replace(const std::optional<entry>& before, const entry* after);

    entry_set* entries_;
    store_totals* totals_;
    name who_;
    allowance left_;
    std::vector<change> changes_;
};

}  // namespace sideband::registry
