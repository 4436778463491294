#pragma once

#include <sideband/io/network.hpp>

namespace sideband::io {

class linux_network final : public network {
public:
    status listen(const address& where, socket_options options) override;
    status accept(int listener) override;
    status connect(const address& to, socket_options options) override;
    status receive(int socket, std::span<const writable_bytes> into) noexcept override;
    status send(int socket, std::span<const bytes_view> from) noexcept override;
    void stop_sending(int socket) noexcept override;
    void stop_listening(int listener) noexcept override;
    std::size_t unacknowledged(int socket) noexcept override;
    bool is_answering(int socket) noexcept override;
    int descriptor_limit() noexcept override;
    status open_placeholder() noexcept override;
    address local_address(int socket) override;
    std::vector<interface> interfaces() override;

    /// Says that its sockets are a fork's copies, so that stopping one would stop the original too.
    void set_holding_copies(bool is_so) noexcept { holds_copies_ = is_so; }

private:
    bool holds_copies_ = false;
};

}  // namespace sideband::io
