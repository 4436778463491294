#pragma once

#include <cerrno>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <sideband/core/buffer.hpp>
#include <sideband/io/address.hpp>

namespace sideband::io {

/// What a call that never blocks came to: a count or a descriptor, or else an errno value.
struct status {
    std::size_t value = 0;
    int error = 0;

    [[nodiscard]] bool would_block() const noexcept { return error == EAGAIN; }
    [[nodiscard]] bool failed() const noexcept { return error != 0; }
};

struct socket_options {
    std::size_t send_buffer_bytes = 0;  ///< 0 for the default, as below.
    std::size_t receive_buffer_bytes = 0;
};

struct interface {
    std::string name;
    io::address address;
};

/// The most spans that one read or write takes.
inline constexpr std::size_t max_spans = 64;

/// What Linux gives a process unless told otherwise.
inline constexpr int usual_descriptor_limit = 1024;

/// The backend's stream sockets. No call blocks, and every descriptor closes on exec.
class network {
public:
    virtual status listen(const address& where, socket_options options) = 0;
    virtual status accept(int listener) = 0;

    /// Only begins to connect: the first `send` that does not block tells how it went.
    virtual status connect(const address& to, socket_options options) = 0;

    /// A count of 0 is the end of the stream.
    virtual status receive(int socket, std::span<const writable_bytes> into) noexcept = 0;
    virtual status send(int socket, std::span<const bytes_view> from) noexcept = 0;

    /// Ends our direction, even if a forked child holds a copy of the socket.
    virtual void stop_sending(int socket) noexcept = 0;

    /// Makes a listener refuse connections, with the same proviso.
    virtual void stop_listening(int listener) noexcept = 0;

    /// Bytes sent that closing the socket now might destroy.
    virtual std::size_t unacknowledged(int socket) noexcept = 0;

    /// Whether the peer's kernel is known to be answering, as it does for a process that stands
    /// still. It tells only while something is being sent.
    virtual bool is_answering(int /*socket*/) noexcept { return false; }

    /// How many descriptors the process may have open.
    virtual int descriptor_limit() noexcept { return usual_descriptor_limit; }

    /// A descriptor that only takes up a place, where places can run out.
    virtual status open_placeholder() noexcept { return {.error = ENOTSUP}; }

    virtual address local_address(int socket) = 0;

    /// Every address of every interface that is up.
    virtual std::vector<interface> interfaces() = 0;

protected:
    ~network() = default;
};

}  // namespace sideband::io
