#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <sideband/io/network.hpp>

namespace sideband::io {

/// The backend's means to share memory with the process at the other end of a Unix socket. The
/// memory has no name, so it goes when the last process that maps it does.
class sharing {
public:
    /// Gives a descriptor for `size` zeros, which take no memory until they are used.
    virtual status create(std::size_t size) noexcept = 0;

    /// Null unless `descriptor` has `size` bytes that nobody can take away. Children do not
    /// inherit the mapping.
    virtual std::shared_ptr<std::byte> map(int descriptor, std::size_t size) = 0;

    /// Backs part of a mapping with memory now. False if there is none to be had.
    virtual bool populate(writable_bytes part) noexcept = 0;

    /// Gives back the whole pages within `part`, which then read as zeros.
    virtual void release(writable_bytes part) noexcept = 0;

    /// As `network::send`, and a copy of `descriptor` goes with the first byte.
    virtual status send(int socket, std::span<const bytes_view> from, int descriptor) noexcept = 0;

    /// As `network::receive`. Sets `descriptor` if one came and there was room for it.
    virtual status receive(int socket, std::span<const writable_bytes> into,
                           int& descriptor) noexcept = 0;

protected:
    ~sharing() = default;
};

}  // namespace sideband::io
