#include "checked_file.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

namespace sideband::cr {
namespace {

/// Small enough that the checksum and the copy share one trip to memory.
constexpr std::size_t piece_size = std::size_t{128} << 10U;

}  // namespace

error damage(const std::string& path, std::string_view how) {
    return {damaged(), fmt::format("{} is damaged: {}", path, how)};
}

void check_size(io::storage& disk, const std::string& directory, const stored_file& file) {
    const std::string path = directory + '/' + file.name;
    const std::optional<std::uint64_t> size = disk.size_of(path);
    if (!size) throw error(damaged(), path + " is missing");
    if (*size != file.size)
        throw damage(path, fmt::format("it has {} bytes, and had {}", *size, file.size));
}

std::string read_text(io::storage& disk, const std::string& path, std::uint64_t limit) {
    std::string text;
    const std::unique_ptr<io::file_reader> file = disk.open(path, limit);
    for (bytes_view got; !(got = file->next()).empty();) text += to_text(got);
    return text;
}

checked_writer::checked_writer(io::storage& disk, const io::recall& stop,
                               const std::string& directory, std::string name, std::uint64_t size)
    : stop_(&stop),
      made_{.name = std::move(name), .size = size},
      file_(disk.create(directory + '/' + made_.name, size)) {}

void checked_writer::write(bytes_view bytes) {
    while (!bytes.empty()) {
        stop_->heed();
        const writable_bytes room = file_->room();
        const std::size_t count = std::min({bytes.size(), room.size(), piece_size});
        std::memcpy(room.data(), bytes.data(), count);
        // Of the copy, so that the file is whole even if another thread changes the original.
        checksum_.add(room.first(count));
        file_->advance(count);
        bytes = bytes.subspan(count);
    }
}

stored_file checked_writer::finish() {
    file_->finish();
    made_.checksum = checksum_.value();
    return made_;
}

checked_reader::checked_reader(io::storage& disk, const io::recall& stop, std::string path,
                               std::uint64_t limit)
    : stop_(&stop), path_(std::move(path)), file_(disk.open(path_, limit)) {}

void checked_reader::read(writable_bytes into) {
    while (!into.empty()) {
        const bytes_view got = take(into.size());
        if (got.empty()) throw damage(path_, "it ends too soon");
        std::memcpy(into.data(), got.data(), got.size());
        into = into.subspan(got.size());
    }
}

std::uint64_t checked_reader::finish() {
    while (!take(piece_size).empty()) {
    }
    return checksum_.value();
}

void checked_reader::finish(std::uint64_t expected) {
    if (finish() != expected) throw damage(path_, "its checksum is wrong");
}

bytes_view checked_reader::take(std::size_t most) {
    stop_->heed();
    try {
        if (unread_.empty()) unread_ = file_->next();
    } catch (const error& failure) {
        if (failure.code() == std::errc::io_error) throw error(damaged(), failure.what());
        throw;
    }
    const bytes_view taken = unread_.first(std::min({most, unread_.size(), piece_size}));
    unread_ = unread_.subspan(taken.size());
    checksum_.add(taken);
    return taken;
}

}  // namespace sideband::cr
