#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <sideband/core/shared_bytes.hpp>

namespace sideband::registry {

/// The result of a collective, in one block that can be searched where it lies, so that a host's
/// ranks can all map the same copy: a count, an index in order of rank and key, and the bytes.
class table {
public:
    struct row {
        int rank = 0;
        std::string_view key;
        bytes_view value;
        std::uint64_t version = 0;
    };

    /// `rows` are in order.
    static buffer build(std::span<const row> rows);

    /// Bytes that are not a table give `protocol_violation`, here or when they are read.
    explicit table(shared_bytes block);

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] row at(std::size_t index) const;
    [[nodiscard]] std::optional<row> find(int rank, std::string_view key) const;
    [[nodiscard]] shared_bytes value_of(const row& found) const noexcept {
        return block_.share(found.value);
    }

private:
    [[nodiscard]] bytes_view part(std::uint64_t offset, std::uint64_t size) const;

    shared_bytes block_;
    std::size_t size_;
};

}  // namespace sideband::registry
