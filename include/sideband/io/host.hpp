#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <sideband/core/shared_bytes.hpp>
#include <sideband/io/backend.hpp>

namespace sideband::io {

class keeper;
class loop;

/// A descriptor of our own, and how to use it without blocking.
struct file_handle {
    enum class access : std::uint8_t {
        plain,  ///< It is non-blocking, or a regular file.
        socket,
        polled,    ///< It blocks, and is not ours to change: ask first, then move a little.
        terminal,  ///< As `polled`, and not to be read while we are in the background.
    };

    int number = -1;
    access how = access::plain;
};

struct terminal_size {
    std::uint16_t rows = 0;
    std::uint16_t columns = 0;
};

/// What a keeper answers for.
enum class custody : std::uint8_t {
    descendants,  ///< All below its children too, wherever they go.
    groups,       ///< Only its children's process groups, and only until they are disowned.
};

enum class cpu_group : std::uint8_t { core, numa };

/// The backend's files, signals and child processes. Calls that give no `status` throw.
class host {
public:
    // Pipes, terminals and files as streams.

    /// A copy of someone else's descriptor, whose flags and modes stay as they are.
    virtual file_handle borrow(int descriptor, interest use) = 0;

    /// Our end, which we `use`, and then the end for a child.
    virtual std::array<int, 2> make_pipe(interest use) = 0;

    /// The same for a terminal that a child writes to and that passes bytes unchanged, if the
    /// system has one left.
    virtual std::optional<std::array<int, 2>> make_terminal(terminal_size size) = 0;

    /// A count of 0 is the end. `EBUSY` says that the terminal is another job's for now.
    virtual status read(file_handle from, writable_bytes into) noexcept = 0;

    /// A reader that has gone gives `EPIPE`, and no signal.
    virtual status write(file_handle to, bytes_view from) noexcept = 0;

    /// Gives a busy pipe more room, if it is a pipe and the user may.
    virtual void enlarge_pipe(int descriptor) noexcept = 0;

    /// Empty unless it is a terminal.
    virtual std::optional<terminal_size> terminal_size_of(int descriptor) noexcept = 0;
    virtual bool is_same_file(int first, int second) noexcept = 0;

    // Files. All that these create is private to the user.

    /// Empties it if it exists.
    virtual int create_file(const std::string& path) = 0;

    /// Cuts it back to `size` and opens it for appending. Refuses one that exists and is shorter.
    virtual int continue_file(const std::string& path, std::uint64_t size) = 0;
    virtual void write_file(const std::string& path, bytes_view contents) = 0;
    virtual buffer read_file(const std::string& path, std::size_t limit) = 0;

    /// Throws `permission_denied` unless it is a regular file, private to the user.
    virtual buffer read_private_file(const std::string& path, std::size_t limit) = 0;

    /// As `write_file`, but readers see the old contents or all of the new.
    virtual void replace_file(const std::string& path, bytes_view contents) = 0;

    /// Read-only, and sharing memory with all who map it. It must not be empty.
    virtual shared_bytes map_file(const std::string& path) = 0;

    /// Writable memory, shared with all who name the same file. It starts as zeros.
    virtual std::shared_ptr<std::byte> share_file(const std::string& path, std::size_t size) = 0;

    virtual void make_directories(const std::string& path) = 0;

    /// Makes a new directory whose path starts with `prefix`, and gives that path, absolute.
    virtual std::string make_unique_directory(const std::string& prefix) = 0;

    /// The paths that start with `prefix` and are directories private to the user.
    virtual std::vector<std::string> private_directories(const std::string& prefix) = 0;

    /// A file, or a directory with all that is in it.
    virtual void remove(const std::string& path) noexcept = 0;
    virtual std::string current_directory() = 0;

    // This process and this machine.

    virtual std::string host_name() = 0;

    /// The addresses of a host's name or literal. It blocks. Throws `not_found`.
    virtual std::vector<address> resolve(const std::string& sought, std::uint16_t port) = 0;

    virtual int process_id() noexcept = 0;
    virtual bool process_exists(int id) noexcept = 0;
    virtual std::chrono::system_clock::time_point wall_time() noexcept = 0;

    /// Raises the limit on open files so that `count` more fit, or throws `limit_exceeded`.
    virtual void reserve_descriptors(std::size_t count) = 0;

    /// Lets another process that is waiting for this CPU have it.
    virtual void yield_processor() noexcept = 0;

    /// How many this process may use.
    virtual int cpu_count() noexcept = 0;

    /// How many there are, whichever this process is bound to.
    virtual int machine_cpu_count() noexcept = 0;

    /// The CPUs that this process may use, by core or NUMA node.
    virtual std::vector<std::vector<int>> cpu_groups(cpu_group kind) = 0;

    // Signals.

    /// Blocks them in this thread, and gives a descriptor for `read_signal`. A hang-up that is
    /// being ignored, as under nohup, stays ignored.
    virtual int open_signals(std::span<const int> numbers) = 0;
    virtual status read_signal(int descriptor) noexcept = 0;

    /// Stops this process as Ctrl-Z would, and returns when it is continued.
    virtual void stop_self() noexcept = 0;

    /// Takes over SIGCONT, on all threads, for as long as what it gives is kept. That tells whether
    /// one has come.
    virtual std::function<bool()> watch_for_continue() = 0;

    // Child processes.

    /// `scratch_directory`, unless empty, is removed if this process dies while the keeper lives.
    virtual std::unique_ptr<keeper> start_keeper(loop& on, custody over,
                                                 const std::string& scratch_directory) = 0;

protected:
    ~host() = default;
};

}  // namespace sideband::io
