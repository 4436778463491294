#include "checked_file.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace sideband::cr {
namespace {

/// Small enough that the checksum and the copy share one trip to the nearest cache.
constexpr std::size_t piece_size = std::size_t{16} << 10U;

/// What is larger would not stay in the caches anyway.
constexpr std::size_t worth_caching = std::size_t{4} << 20U;

/// Stores whole cache lines without first fetching them, which halves the traffic to memory.
void copy_past_caches(std::byte* to, bytes_view from) noexcept {
#ifdef __SSE2__
    constexpr std::size_t line = 64;
    const std::size_t lead = std::min(-reinterpret_cast<std::uintptr_t>(to) % line, from.size());
    const std::size_t end = from.size() - ((from.size() - lead) % line);
    std::memcpy(to, from.data(), lead);
    for (std::size_t at = lead; at < end; at += sizeof(__m128i)) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + at)));
    }
    std::memcpy(to + end, from.data() + end, from.size() - end);
#else
    std::memcpy(to, from.data(), from.size());
#endif
}

/// Other threads see such stores in order only after this.
void await_copies_past_caches() noexcept {
#ifdef __SSE2__
    _mm_sfence();
#endif
}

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
        detail::copy_bytes(room.data(), bytes.first(count));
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
    const bool is_large = into.size() > worth_caching;
    while (!into.empty()) {
        // Each piece ends where a cache line does.
        const std::size_t skew = reinterpret_cast<std::uintptr_t>(into.data()) % piece_size;
        const bytes_view got = take(std::min(into.size(), piece_size - skew));
        if (got.empty()) throw damage(path_, "it ends too soon");
        if (is_large) {
            copy_past_caches(into.data(), got);
        } else {
            detail::copy_bytes(into.data(), got);
        }
        into = into.subspan(got.size());
    }
    await_copies_past_caches();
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
