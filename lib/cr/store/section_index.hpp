#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <sideband/cr/sections.hpp>

/// The front of a file of sections, which docs/snapshot-format.md describes. Nothing here does I/O,
/// and bad bytes throw `damaged()`, naming `path`.
namespace sideband::cr {

/// What the first bytes of a file say of it.
struct preamble {
    /// The magic, and the index's size and checksum.
    static constexpr std::size_t size = 3 * sizeof(std::uint64_t);

    std::uint64_t index_size = 0;
    std::uint64_t index_checksum = 0;
    std::uint64_t sections_size = 0;  ///< All that follows the index.
};

/// All that comes before the first section's bytes.
std::string front_of(std::span<const section> sections);

preamble parse_preamble(bytes_view bytes, std::uint64_t file_size, const std::string& path);
std::vector<section_heading> parse_index(bytes_view index, const preamble& found,
                                         const std::string& path);

}  // namespace sideband::cr
