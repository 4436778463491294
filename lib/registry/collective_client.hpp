#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include <sideband/core/mutex.hpp>
#include <sideband/registry/client.hpp>

#include "protocol.hpp"
#include "table.hpp"

namespace sideband::registry {

/// A rank's side of the collectives.
class collective_client {
public:
    /// Tables by id, oldest first.
    using tables = std::vector<std::pair<std::uint64_t, table>>;

    explicit collective_client(server_link to) noexcept : link_(to) {}

    /// A group's collectives run one at a time, in the order that they were begun. Tables in
    /// `known` are not mapped again.
    task<tables> take_part(arrive_request request, const tables* known = nullptr);

private:
    struct sequence {
        std::uint64_t entered = 0;
        mutex turn;
    };

    void normalise(arrive_request& request) const;
    [[nodiscard]] table open(table_reference reference) const;

    server_link link_;
    std::map<group, sequence> sequences_;
};

}  // namespace sideband::registry
