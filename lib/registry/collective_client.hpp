#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sideband/core/mutex.hpp>
#include <sideband/registry/client.hpp>

#include "board.hpp"
#include "protocol.hpp"
#include "table.hpp"

namespace sideband::registry {

/// A rank's side of the collectives.
class collective_client {
public:
    /// Tables by id, oldest first.
    using tables = std::vector<std::pair<std::uint64_t, table>>;

    /// With no `shared_directory`, every collective goes to the server.
    collective_client(server_link to, std::string shared_directory) noexcept
        : link_(to), shared_directory_(std::move(shared_directory)) {}

    /// A group's collectives run one at a time, in the order that they were begun. Tables in
    /// `known` are not sent or mapped again.
    task<tables> take_part(arrive_request request, const tables* known = nullptr);

    /// Whether some task is in a collective.
    [[nodiscard]] bool is_busy() const noexcept;

    /// Each collective awaits `gate()` before it is entered, and is not busy until then.
    void set_gate(std::function<task<>()> gate) noexcept { gate_ = std::move(gate); }

    /// With a server that has seen no collective yet. It must not be busy.
    void start_over(name server, std::string shared_directory) noexcept;

private:
    struct sequence {
        std::uint64_t entered = 0;
        std::uint64_t succeeded = 0;  ///< The number of the last that did.
        mutex turn;
        bool is_at_gate = false;
    };

    board* board_for(const arrive_request& request, const sequence& ours);
    void normalise(arrive_request& request) const;
    [[nodiscard]] table open(table_reference reference) const;

    server_link link_;
    std::string shared_directory_;  ///< Empty once the board has been tried for.
    std::optional<board> board_;
    std::function<task<>()> gate_;
    std::map<group, sequence> sequences_;
};

}  // namespace sideband::registry
