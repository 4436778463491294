#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <sideband/cr/manifest.hpp>
#include <sideband/io/errand.hpp>

#include "checksum.hpp"

/// Files with a checksum over all their bytes. These block, so they belong in an errand.
namespace sideband::cr {

/// "`path` is damaged: `how`".
error damage(const std::string& path, std::string_view how);

/// Throws `damaged()` unless the file is there, with its size.
void check_size(io::storage& disk, const std::string& directory, const stored_file& file);

/// For small files.
std::string read_text(io::storage& disk, const std::string& path, std::uint64_t limit);

class checked_writer {
public:
    checked_writer(io::storage& disk, const io::recall& stop, const std::string& directory,
                   std::string name, std::uint64_t size);

    void write(bytes_view bytes);

    /// Makes it durable.
    stored_file finish();

private:
    const io::recall* stop_;
    stored_file made_;
    std::unique_ptr<io::file_writer> file_;
    running_checksum checksum_;
};

class checked_reader {
public:
    /// Of the first `limit` bytes.
    checked_reader(io::storage& disk, const io::recall& stop, std::string path,
                   std::uint64_t limit);

    [[nodiscard]] const std::string& path() const noexcept { return path_; }

    /// Throws `damaged()` if the file ends first.
    void read(writable_bytes into);

    /// Reads to the end, and gives the checksum of all that has been read.
    std::uint64_t finish();

    /// The same, but throws `damaged()` unless it is `expected`.
    void finish(std::uint64_t expected);

private:
    bytes_view take(std::size_t most);

    const io::recall* stop_;
    std::string path_;
    std::unique_ptr<io::file_reader> file_;
    bytes_view unread_;
    running_checksum checksum_;
};

}  // namespace sideband::cr
