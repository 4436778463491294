#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <sideband/io/host.hpp>
#include <sideband/registry/entry.hpp>

#include "protocol.hpp"
#include "table.hpp"

namespace sideband::registry {

/// A table that ranks can read for as long as this lives.
using shelved_table = std::shared_ptr<const table_reference>;

/// What a rank is told of `tables`, if it has those up to `newest_known`.
std::vector<table_reference> references_to(const std::vector<shelved_table>& tables,
                                           std::uint64_t newest_known);

/// Where the server, or a deputy, leaves tables for the ranks of its host.
class table_shelf {
public:
    /// With no `directory`, every table travels in the replies.
    table_shelf(io::backend& backend, std::string directory) noexcept
        : backend_(&backend), directory_(std::move(directory)) {}

    /// Removes the board that the job's ranks may have left here.
    void clear_board(job_id job) {
        if (!directory_.empty()) backend_->host().remove(board_path(directory_, job));
    }

    /// `readers` is how many of this host's ranks will want it.
    shelved_table shelve(std::span<const table::row> rows, std::size_t readers);

    /// The same for one that `export_table` gave on another host.
    shelved_table shelve(table_reference whole, std::size_t readers);

    /// With its bytes, and no path.
    [[nodiscard]] table_reference export_table(const table_reference& shelved) const;

private:
    io::backend* backend_;
    std::string directory_;
    std::uint64_t last_id_ = 0;
};

/// A job's modex as of its last fence: tables, of which later ones override earlier.
///
/// Each fence adds what is new, merged with the layers that are not much larger. So there are few
/// layers, and an entry is rewritten only a logarithmic number of times.
class fence_layers {
public:
    void record(int rank, entry put) { fresh_[{rank, put.key}] = std::move(put); }

    std::vector<shelved_table> seal(table_shelf& shelf, std::size_t readers);

private:
    using entries = std::map<std::pair<int, std::string>, entry>;

    struct layer {
        entries contents;
        std::size_t weight = 0;
        shelved_table shelved;  ///< Null if it has yet to be written.
    };

    entries fresh_;
    std::vector<layer> layers_;
};

}  // namespace sideband::registry
