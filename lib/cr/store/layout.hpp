#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sideband/cr/manifest.hpp>
#include <sideband/io/storage.hpp>

/// What a directory of snapshots holds. The functions block, so they belong in an errand.
namespace sideband::cr::layout {

inline constexpr std::string_view lock_name = ".sideband-lock";
inline constexpr std::string_view manifest_name = "manifest.json";

/// Begins the names of drafts, and of snapshots that are being removed.
inline constexpr std::string_view debris_prefix = ".sideband-partial-";

std::string snapshot_path(const std::string& directory, snapshot_number number);
std::vector<snapshot_number> list(io::storage& disk, const std::string& directory);
manifest read_manifest(io::storage& disk, const std::string& directory, snapshot_number number);

}  // namespace sideband::cr::layout
