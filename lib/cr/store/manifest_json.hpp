#pragma once

#include <cstddef>
#include <string>

#include <sideband/cr/manifest.hpp>

namespace sideband::cr {

inline constexpr std::size_t max_manifest_size = std::size_t{1} << 30U;

/// Puts the checksum of a manifest's text into its place. False if it has no such place.
bool seal_manifest(std::string& text);

/// Throws `limit_exceeded`.
std::string to_json_text(const manifest& contents);

/// Throws `damaged()` or `version_mismatch`, naming `path`.
manifest from_json_text(std::string text, const std::string& path);

}  // namespace sideband::cr
