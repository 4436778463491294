#pragma once

#include <array>
#include <cstring>
#include <span>

#include <sys/socket.h>

#include "linux_calls.hpp"

/// Unix sockets between related processes, and the descriptors that pass over them.
namespace sideband::io {

/// Both ends block, and close on exec.
inline std::array<int, 2> make_socket_pair() {
    std::array<int, 2> ends{};
    checked_call("cannot make a socket pair",
                 [&] { return ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()); });
    return ends;
}

/// One call of `sendmsg` or `recvmsg` on some bytes, with up to `Most` descriptors.
template <std::size_t Most>
class rights_message {
public:
    template <class Byte>
    explicit rights_message(std::span<const std::span<Byte>> spans) noexcept : vectors_(spans) {
        header_.msg_iov = vectors_.data();
        header_.msg_iovlen = vectors_.size();
        header_.msg_control = control_.data();
    }
    rights_message(rights_message&&) = delete;

    /// Copies of `descriptors` go with the first byte.
    status send(int socket, std::span<const int> descriptors, int flags = 0) noexcept {
        if (!descriptors.empty()) {
            auto* const rights = reinterpret_cast<cmsghdr*>(control_.data());
            header_.msg_controllen = rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
            rights->cmsg_level = SOL_SOCKET;
            rights->cmsg_type = SCM_RIGHTS;
            std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
        }
        return system_call([&] { return ::sendmsg(socket, &header_, flags | MSG_NOSIGNAL); });
    }

    /// Sets as many of `descriptors` as came. The kernel closes any more.
    status receive(int socket, std::span<int, Most> descriptors, int flags = 0) noexcept {
        header_.msg_controllen = CMSG_LEN(descriptors.size_bytes());
        const status got =
            system_call([&] { return ::recvmsg(socket, &header_, flags | MSG_CMSG_CLOEXEC); });
        const cmsghdr* const rights = got.failed() ? nullptr : CMSG_FIRSTHDR(&header_);
        if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
            std::memcpy(descriptors.data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
        return got;
    }

private:
    io_vectors vectors_;
    msghdr header_{};
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(Most * sizeof(int))> control_{};
};

}  // namespace sideband::io
