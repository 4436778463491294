#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <span>

#include <sys/uio.h>

#include <sideband/io/network.hpp>

namespace sideband::io {

/// Makes a system call that gives -1 and sets errno on failure, again if a signal interrupts it.
template <class Call>
status system_call(Call call) noexcept {
    for (;;) {
        const auto returned = call();
        if (returned >= 0) return {.value = static_cast<std::size_t>(returned)};
        if (errno != EINTR) return {.error = errno};
    }
}

/// Up to `max_spans` spans as the kernel wants them.
class io_vectors {
public:
    template <class Byte>
    explicit io_vectors(std::span<const std::span<Byte>> spans) noexcept
        : size_(std::min(spans.size(), max_spans)) {
        for (std::size_t i = 0; i < size_; ++i) {
            vectors_[i] = {const_cast<std::byte*>(spans[i].data()), spans[i].size()};
        }
    }

    [[nodiscard]] iovec* data() noexcept { return vectors_.data(); }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

private:
    std::array<iovec, max_spans> vectors_;
    std::size_t size_;
};

}  // namespace sideband::io
