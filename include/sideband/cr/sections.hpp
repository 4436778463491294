#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <sideband/core/buffer.hpp>
#include <sideband/core/task.hpp>
#include <sideband/cr/manifest.hpp>
#include <sideband/io/loop.hpp>

/// A snapshot's data files, as the process that owns one writes and reads it.
///
/// The work is done on another thread, so the loop runs on. The sections and their memory must be
/// left alone until the task ends; cancelling ends it within one block. A file that is not what
/// its `stored_file` says fails with `damaged()`, and other failures carry the system's code.
namespace sideband::cr {

/// `name` and `type` mean nothing to the file, and may hold any bytes.
struct section {
    std::string name;
    std::string type;
    bytes_view bytes;
};

struct section_heading {
    std::string name;
    std::string type;
    std::uint64_t size = 0;
};

/// Makes the file `name` in `directory`, and ends once it is durable.
task<stored_file> write_sections(io::loop& loop, std::string directory, std::string name,
                                 std::span<const section> sections);

/// Writes the sections as they are when it is made, whether or not the loop runs. Large ones are
/// written by a fork where they can be, so that only pages which change meanwhile are copied.
/// Destroying it abandons the file.
class background_write {
public:
    background_write(io::loop& loop, const std::string& directory, const std::string& name,
                     std::span<const section> sections);
    background_write(background_write&&) = delete;
    ~background_write();

    /// Ends as `write_sections` would. Once only.
    task<stored_file> wait();

private:
    struct state;
    std::unique_ptr<state> state_;
};

/// What the file holds, in order. The headings have a checksum of their own, so they can be
/// trusted before the rest has been read.
task<std::vector<section_heading>> read_headings(io::loop& loop, std::string directory,
                                                 stored_file file);

/// Reads and verifies in one pass. `into` has one span for each heading, of just its size. After a
/// failure they hold anything.
task<> read_sections(io::loop& loop, std::string directory, stored_file file,
                     std::span<const writable_bytes> into);

/// Reads files of any kind through, and keeps nothing.
task<> verify(io::loop& loop, std::string directory, part files);

/// Makes durable the files that another program wrote into `folder` of `directory`, and lists them.
task<part> adopt_folder(io::loop& loop, std::string directory, std::string folder);

}  // namespace sideband::cr
