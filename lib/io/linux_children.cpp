#include "linux_children.hpp"

#include <array>
#include <cstdlib>

#include <fcntl.h>
#include <poll.h>

#include <sideband/core/text.hpp>
#include <sideband/io/errand.hpp>

namespace sideband::io {

/// Lines read "start-end permissions offset device inode path".
std::vector<mapping_line> list_mappings() {
    const std::string maps = read_whole("/proc/self/maps");
    std::vector<mapping_line> found;
    for (const std::string_view line : detail::split(maps, '\n')) {
        mapping_line& next = found.emplace_back();
        next.text = line;
        char* rest = nullptr;
        next.start = std::strtoull(next.text.c_str(), &rest, 16);
        next.end = std::strtoull(rest + 1, nullptr, 16);
        next.is_shared = detail::split(line, ' ').at(1).ends_with('s');
    }
    return found;
}

void block_until_readable(int descriptor, const recall& stop) {
    constexpr int heed_every_ms = 50;
    for (pollfd wanted{descriptor, POLLIN, 0}; ::poll(&wanted, 1, heed_every_ms) <= 0;) stop.heed();
}

std::string read_rest(int descriptor, const std::string& attempt) {
    std::string text;
    std::array<char, 4096> piece;
    while (const int got = checked_call(
               attempt, [&] { return ::read(descriptor, piece.data(), piece.size()); })) {
        text.append(piece.data(), got);
    }
    return text;
}

std::string read_whole(const std::string& path) {
    const std::string attempt = "cannot read " + path;
    const scoped_descriptor file(
        checked_call(attempt, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }));
    return read_rest(file.get(), attempt);
}

}  // namespace sideband::io
