#include "table.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include <sideband/core/endian.hpp>
#include <sideband/core/error.hpp>

namespace sideband::registry {
namespace {

using detail::load_little;
using detail::store_little;

constexpr std::size_t count_size = 8;

/// Offset and version, of 64 bits, then rank, key size and value size, of 32, and 4 bytes spare.
constexpr std::size_t index_size = 32;

/// Values start at multiples of this, so that users may read numbers in place.
constexpr std::size_t alignment = 8;

std::size_t room_for(const table::row& each) {
    return (each.value.size() + each.key.size() + alignment - 1) / alignment * alignment;
}

}  // namespace

buffer table::build(std::span<const row> rows) {
    std::uint64_t offset = count_size + (rows.size() * index_size);
    std::size_t size = offset;
    for (const row& each : rows) size += room_for(each);
    buffer block;
    block.reset(size, size);
    std::memset(block.data(), 0, offset);
    std::byte* index = store_little(block.data(), std::uint64_t{rows.size()});
    for (const row& each : rows) {
        std::byte* to = store_little(store_little(index, offset), each.version);
        to = store_little(store_little(to, each.rank), static_cast<std::uint32_t>(each.key.size()));
        store_little(to, static_cast<std::uint32_t>(each.value.size()));
        to = detail::copy_bytes(detail::copy_bytes(block.data() + offset, each.value),
                                to_bytes(each.key));
        index += index_size;
        offset += room_for(each);
        std::fill(to, block.data() + offset, std::byte());
    }
    return block;
}

table::table(shared_bytes block)
    : block_(std::move(block)), size_(load_little<std::uint64_t>(part(0, count_size).data())) {
    // Clamped, so that the product cannot wrap.
    static_cast<void>(part(count_size, std::min(size_, block_.size()) * index_size));
}

bytes_view table::part(std::uint64_t offset, std::uint64_t size) const {
    if (offset <= block_.size() && size <= block_.size() - offset)
        return block_.bytes().subspan(offset, size);
    throw error(errc::protocol_violation, "the result of a collective is damaged");
}

table::row table::at(std::size_t index) const {
    const std::byte* const from = part(count_size + (index * index_size), index_size).data();
    const auto offset = load_little<std::uint64_t>(from);
    const bytes_view value = part(offset, load_little<std::uint32_t>(from + 24));
    return {.rank = load_little<int>(from + 16),
            .key = to_text(part(offset + value.size(), load_little<std::uint32_t>(from + 20))),
            .value = value,
            .version = load_little<std::uint64_t>(from + 8)};
}

std::optional<table::row> table::find(int rank, std::string_view key) const {
    for (std::size_t low = 0, high = size_; low < high;) {
        const std::size_t middle = low + ((high - low) / 2);
        const row found = at(middle);
        const auto order = std::tie(found.rank, found.key) <=> std::tie(rank, key);
        if (std::is_eq(order)) return found;
        if (std::is_lt(order)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return std::nullopt;
}

}  // namespace sideband::registry
