#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <sideband/core/buffer.hpp>

namespace sideband::io {

class recall;

/// Writes a new file from start to end. Unless it is finished, its contents are unspecified.
class file_writer {
public:
    virtual ~file_writer() = default;

    /// Where the next bytes go. It is not empty while any are due.
    virtual writable_bytes room() = 0;

    /// Takes the first `count` bytes of the room.
    virtual void advance(std::size_t count) = 0;

    /// Returns once the contents would survive a power cut. For the name, `sync` its directory.
    virtual void finish() = 0;
};

/// Reads a file from start to end.
class file_reader {
public:
    virtual ~file_reader() = default;

    /// Valid until the next call, and empty at the end.
    virtual bytes_view next() = 0;
};

/// A function that is running aside. Destroying this waits for it.
class side_thread {
public:
    virtual ~side_thread() = default;

    /// A descriptor that becomes readable when it has returned.
    [[nodiscard]] virtual int descriptor() const noexcept = 0;
    [[nodiscard]] virtual bool has_ended() const noexcept = 0;
};

/// A function that is running in a copy of this process. Destroying this ends it.
class side_process {
public:
    virtual ~side_process() = default;

    /// Gives what the function gave, or nothing if it was killed. It blocks.
    virtual std::string wait(const recall& stop) = 0;
};

/// The backend's durable files. A disk may take any time over any call, so these block, may be made
/// from any thread, and belong in an `errand`. Failures throw the system's error with the path.
/// All that they create is private to the user.
class storage {
public:
    /// `work` must not throw, and takes no signals.
    virtual std::unique_ptr<side_thread> run_aside(std::function<void()> work) = 0;

    /// Runs `work`, which must not throw, on memory as it is now: a page is copied only if this
    /// process changes it meanwhile. Null if that cannot be done for all of `needed`.
    virtual std::unique_ptr<side_process> run_on_copy(std::span<const bytes_view> needed,
                                                      const std::function<buffer()>& work) = 0;

    /// For a file of just `size` bytes, which must not exist.
    virtual std::unique_ptr<file_writer> create(const std::string& path, std::uint64_t size) = 0;

    /// Reads no more than its first `limit` bytes.
    virtual std::unique_ptr<file_reader> open(const std::string& path, std::uint64_t limit) = 0;

    /// Empty unless there is a regular file there.
    virtual std::optional<std::uint64_t> size_of(const std::string& path) = 0;

    /// The names in it, in order; none if it does not exist.
    virtual std::vector<std::string> list(const std::string& directory) = 0;

    /// With any parents that it lacks, whose names are made durable.
    virtual void make_directory(const std::string& path) = 0;
    virtual void rename(const std::string& from, const std::string& to) = 0;

    /// Makes a file's contents durable, or a directory's names.
    virtual void sync(const std::string& path) = 0;

    /// A file, or a directory with all that is in it, as far as it can.
    virtual void remove(const std::string& path) noexcept = 0;

    /// Gives a descriptor that holds the file's lock against all hosts, having made `note` its
    /// contents; or nothing, if another holds it.
    virtual std::optional<int> lock(const std::string& path, bytes_view note) = 0;

protected:
    ~storage() = default;
};

}  // namespace sideband::io
