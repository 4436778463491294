#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <sideband/core/buffer.hpp>
#include <sideband/core/setting.hpp>
#include <sideband/core/time.hpp>
#include <sideband/io/network.hpp>

namespace sideband::io {

class host;
class imaging;
class sharing;
class storage;

enum class interest : std::uint8_t { read, write };

/// Everything outside the process, as the layers above may see it. Nothing else in the library
/// reads a clock or makes a system call, so the same code runs in the simulator.
///
/// The backend waits for readiness, and transfers are then made directly. The kernel thus never
/// holds a user's memory, so any operation can be withdrawn on the spot.
class backend {
public:
    using token = std::uint64_t;

    backend(backend&&) = delete;
    virtual ~backend() = default;

    /// Makes the kernel objects that it waits with. Its loop calls this, once.
    virtual void open(backend_choice /*wanted*/) {}

    /// What it waits with: "io_uring", "epoll" or "simulated".
    [[nodiscard]] virtual std::string_view name() const noexcept = 0;

    /// Why io_uring could not be set up. Empty if it could, or was not tried.
    [[nodiscard]] virtual std::error_code ring_refusal() const noexcept { return {}; }

    /// One that is readable while `wait` has something to report, or -1. Only epoll has one.
    [[nodiscard]] virtual int pollable_descriptor() const noexcept { return -1; }

    virtual time_point now() noexcept = 0;

    /// Far cheaper to read, but it moves only every few milliseconds.
    virtual time_point coarse_now() noexcept { return now(); }

    /// Good enough for keys, except in the simulator.
    virtual void randomize(writable_bytes bytes) noexcept = 0;

    /// As `NAME=VALUE`.
    virtual std::vector<std::string> environment() = 0;

    virtual void write_log(std::string_view line) noexcept = 0;

    /// Asks that `wait` report `id`, once, when `descriptor` may be ready.
    virtual void arm(token id, int descriptor, interest wanted) = 0;

    /// `id` may still be reported once.
    virtual void disarm(token id, int descriptor) noexcept = 0;

    /// Gives the count of tokens put in `ready`, blocking until there is one or `deadline` has
    /// come. With `time_point::min()` it does not block, and is cheap enough to spin on.
    virtual std::size_t wait(time_point deadline, std::span<token> ready) = 0;

    virtual void close(int descriptor) noexcept = 0;

    virtual io::network& network() noexcept = 0;

    /// Null in the simulator, whose processes share no memory.
    virtual io::sharing* sharing() noexcept { return nullptr; }

    /// Files, signals and child processes. Throws `not_supported` in the simulator.
    virtual io::host& host() = 0;

    /// Durable files. Throws `not_supported` in the simulator.
    virtual io::storage& storage();

    /// Images of this whole process. Throws `not_supported` in the simulator.
    virtual io::imaging& imaging();

    /// Lets go of the kernel objects that it waits with. Nothing may be armed, and nothing may be
    /// waited for until `reopen`.
    virtual void close_down() noexcept {}

    /// Its clock then goes on from `stopped_at`, whatever the machine's own has done meanwhile.
    virtual void reopen(time_point /*stopped_at*/) {}

protected:
    backend() = default;
};

/// The real one. On io_uring, it must be used by the thread that opened it.
std::unique_ptr<backend> make_linux_backend();

}  // namespace sideband::io
