#pragma once

#include <sideband/io/sharing.hpp>

namespace sideband::io {

class linux_sharing final : public sharing {
public:
    status create(std::size_t size) noexcept override;
    std::shared_ptr<std::byte> map(int descriptor, std::size_t size) override;
    bool populate(writable_bytes part) noexcept override;
    void release(writable_bytes part) noexcept override;
    status send(int socket, std::span<const bytes_view> from, int descriptor) noexcept override;
    status receive(int socket, std::span<const writable_bytes> into,
                   int& descriptor) noexcept override;
};

}  // namespace sideband::io
