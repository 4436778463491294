#pragma once

#include <cstdint>
#include <memory>

#include <sideband/core/buffer.hpp>

namespace sideband::cr {

/// XXH3 of 64 bits, with no seed.
std::uint64_t checksum_of(bytes_view bytes) noexcept;

/// The same, of bytes that come in pieces.
class running_checksum {
public:
    running_checksum();
    running_checksum(running_checksum&&) = delete;
    ~running_checksum();

    void add(bytes_view bytes) noexcept;
    [[nodiscard]] std::uint64_t value() const noexcept;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace sideband::cr
