#include "layout.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/core/text.hpp>

#include "checked_file.hpp"
#include "manifest_json.hpp"

namespace sideband::cr::layout {
namespace {

constexpr std::string_view snapshot_prefix = "snapshot-";

std::string snapshot_name(snapshot_number number) {
    return fmt::format("{}{:06}", snapshot_prefix, number);
}

}  // namespace

std::string snapshot_path(const std::string& directory, snapshot_number number) {
    return directory + '/' + snapshot_name(number);
}

std::vector<snapshot_number> list(io::storage& disk, const std::string& directory) {
    const std::string own_name = directory.substr(directory.rfind('/') + 1);
    std::vector<snapshot_number> numbers;
    for (const std::string_view entry : disk.list(directory)) {
        if (entry == manifest_name && own_name.starts_with(snapshot_prefix)) {
            throw error(
                errc::invalid_argument,
                directory +
                    " is one snapshot: give the directory that holds it, and choose by number");
        }
        if (!entry.starts_with(snapshot_prefix)) continue;
        const auto number =
            detail::parse_number<std::uint32_t>(entry.substr(snapshot_prefix.size()));
        if (number && entry == snapshot_name(*number)) numbers.push_back(*number);
    }
    std::ranges::sort(numbers);
    return numbers;
}

manifest read_manifest(io::storage& disk, const std::string& directory, snapshot_number number) {
    const std::string path = fmt::format("{}/{}", snapshot_path(directory, number), manifest_name);
    const std::optional<std::uint64_t> size = disk.size_of(path);
    if (!size) {
        if (std::ranges::binary_search(list(disk, directory), number))
            throw error(damaged(), path + " is missing");
        throw error(errc::not_found, fmt::format("{} has no snapshot {}", directory, number));
    }
    if (*size > max_manifest_size) throw damage(path, "it is too large to be a manifest");
    manifest contents = from_json_text(read_text(disk, path, *size), path);
    // The name decides, so that a snapshot can be copied in under another.
    contents.number = number;
    return contents;
}

}  // namespace sideband::cr::layout
