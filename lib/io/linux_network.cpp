#include "linux_network.hpp"

#include <algorithm>
#include <climits>
#include <cstring>
#include <memory>

#include <fcntl.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <sideband/core/error.hpp>

#include "linux_calls.hpp"

namespace sideband::io {
namespace {

/// An `address` as the kernel wants it.
class native_address {
public:
    explicit native_address(const address& from) {
        if (from.family == address::kind::ipv4) {
            auto& ipv4 = become<sockaddr_in>(AF_INET);
            ipv4.sin_port = htons(from.port);
            std::memcpy(&ipv4.sin_addr, from.host.data(), sizeof ipv4.sin_addr);
        } else if (from.family == address::kind::ipv6) {
            auto& ipv6 = become<sockaddr_in6>(AF_INET6);
            ipv6.sin6_port = htons(from.port);
            std::memcpy(&ipv6.sin6_addr, from.host.data(), sizeof ipv6.sin6_addr);
        } else {
            auto& local = become<sockaddr_un>(AF_UNIX);
            constexpr std::size_t longest = sizeof local.sun_path - 1;
            (from.path.size() > longest ? shorten(from.path) : from.path)
                .copy(std::data(local.sun_path), longest);
            if (from.path.starts_with('@')) local.sun_path[0] = '\0';
        }
    }

    native_address(native_address&&) = delete;
    ~native_address() {
        if (directory_ >= 0) ::close(directory_);
    }

    [[nodiscard]] int family() const noexcept { return storage_.ss_family; }
    [[nodiscard]] socklen_t size() const noexcept { return size_; }
    [[nodiscard]] const sockaddr* data() const noexcept {
        return reinterpret_cast<const sockaddr*>(&storage_);
    }

private:
    template <class Form>
    Form& become(sa_family_t family) {
        storage_.ss_family = family;
        size_ = sizeof(Form);
        return reinterpret_cast<Form&>(storage_);
    }

    /// A socket's path holds 107 bytes, so a deep directory is named by a descriptor.
    std::string shorten(const std::string& path) {
        const std::size_t file = path.rfind('/') + 1;
        directory_ = ::open(path.substr(0, file).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
        return fmt::format("/proc/self/fd/{}/{}", directory_, path.substr(file));
    }

    sockaddr_storage storage_{};
    socklen_t size_ = 0;
    int directory_ = -1;
};

/// Only for IPv4 and IPv6.
address from_native(const sockaddr& native) {
    address converted;
    if (native.sa_family == AF_INET) {
        const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(native);
        std::memcpy(converted.host.data(), &ipv4.sin_addr, sizeof ipv4.sin_addr);
        converted.port = ntohs(ipv4.sin_port);
    } else {
        const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(native);
        converted.family = address::kind::ipv6;
        std::memcpy(converted.host.data(), &ipv6.sin6_addr, sizeof ipv6.sin6_addr);
        converted.port = ntohs(ipv6.sin6_port);
    }
    return converted;
}

void set_option(int socket, int level, int option, std::size_t value) {
    const int clamped = static_cast<int>(std::min<std::size_t>(value, INT_MAX));
    ::setsockopt(socket, level, option, &clamped, sizeof clamped);
}

/// Accepted sockets inherit all of this from their listener.
void tune(int socket, const address& where, socket_options options) {
    // Loopback has no distance to fill. A window that stays in cache moves a fifth more than the
    // megabytes that the kernel would grow it to.
    constexpr std::size_t loopback_window = std::size_t{448} << 10U;
    if (options.receive_buffer_bytes == 0 && where.is_loopback())
        options.receive_buffer_bytes = loopback_window;
    if (options.send_buffer_bytes != 0) {
        set_option(socket, SOL_SOCKET, SO_SNDBUF, options.send_buffer_bytes);
    }
    if (options.receive_buffer_bytes != 0) {
        set_option(socket, SOL_SOCKET, SO_RCVBUF, options.receive_buffer_bytes);
    }
    if (!where.is_ip()) return;
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    if (!where.is_loopback()) {
        // Heartbeats watch hosts, and not each path between them. A kernel answers these probes
        // even while its process computes or is stopped.
        set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
        set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
        set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
    }
    // Loopback has no congestion to control, and BBR's pacing there costs a third of the bandwidth.
    // Every kernel has Reno, and allows it to every user.
    constexpr std::string_view reno = "reno";
    if (where.is_loopback()) {
        ::setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, reno.data(), reno.size());
    }
}

/// Opens a socket for `where`, and closes it again if `prepare` fails.
template <class Prepare>
status open_socket(const address& where, socket_options options, Prepare prepare) {
    const native_address native(where);
    const status opened = system_call(
        [&] { return ::socket(native.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
    if (opened.failed()) return opened;
    const int socket = static_cast<int>(opened.value);
    tune(socket, where, options);
    if (prepare(socket, native)) return opened;
    const status failure{.error = errno};
    ::close(socket);
    return failure;
}

}  // namespace

status linux_network::listen(const address& where, socket_options options) {
    return open_socket(where, options, [&](int socket, const native_address& native) {
        if (where.port != 0) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
        // The kernel cuts the backlog down to its own limit.
        return ::bind(socket, native.data(), native.size()) == 0 && ::listen(socket, INT_MAX) == 0;
    });
}

status linux_network::accept(int listener) {
    for (;;) {
        const status accepted = system_call(
            [&] { return ::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
        if (accepted.error != ECONNABORTED) return accepted;
    }
}

status linux_network::connect(const address& to, socket_options options) {
    return open_socket(to, options, [](int socket, const native_address& native) {
        return ::connect(socket, native.data(), native.size()) == 0 || errno == EINPROGRESS;
    });
}

status linux_network::receive(int socket, std::span<const writable_bytes> into) noexcept {
    if (into.size() == 1) {
        return system_call([&] { return ::recv(socket, into[0].data(), into[0].size(), 0); });
    }
    io_vectors vectors(into);
    msghdr header{};
    header.msg_iov = vectors.data();
    header.msg_iovlen = vectors.size();
    return system_call([&] { return ::recvmsg(socket, &header, 0); });
}

status linux_network::send(int socket, std::span<const bytes_view> from) noexcept {
    if (from.size() == 1) {
        return system_call(
            [&] { return ::send(socket, from[0].data(), from[0].size(), MSG_NOSIGNAL); });
    }
    io_vectors vectors(from);
    msghdr header{};
    header.msg_iov = vectors.data();
    header.msg_iovlen = vectors.size();
    return system_call([&] { return ::sendmsg(socket, &header, MSG_NOSIGNAL); });
}

void linux_network::stop_sending(int socket) noexcept {
    if (!holds_copies_) ::shutdown(socket, SHUT_WR);
}

void linux_network::stop_listening(int listener) noexcept {
    if (!holds_copies_) ::shutdown(listener, SHUT_RDWR);
}

std::size_t linux_network::unacknowledged(int socket) noexcept {
    int family = AF_UNIX;
    socklen_t size = sizeof family;
    ::getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &size);
    int bytes = 0;
    // A Unix socket writes straight into its peer's queue.
    if (family != AF_UNIX) ::ioctl(socket, SIOCOUTQ, &bytes);
    return static_cast<std::size_t>(bytes);
}

/// A peer whose window is full answers probes in place of data, but only one in half a second.
bool linux_network::is_answering(int socket) noexcept {
    tcp_info about{};
    socklen_t size = sizeof about;
    return ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &about, &size) == 0 &&
           about.tcpi_state == TCP_ESTABLISHED && about.tcpi_retransmits == 0 &&
           about.tcpi_probes <= 1;
}

int linux_network::descriptor_limit() noexcept { return ::getdtablesize(); }

status linux_network::open_placeholder() noexcept {
    return system_call([] { return ::eventfd(0, EFD_CLOEXEC); });
}

address linux_network::local_address(int socket) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* native = reinterpret_cast<sockaddr*>(&storage);
    if (::getsockname(socket, native, &size) != 0) throw system_failure(errno, "getsockname");
    return from_native(*native);
}

std::vector<interface> linux_network::interfaces() {
    ifaddrs* first = nullptr;
    if (::getifaddrs(&first) != 0) throw system_failure(errno, "cannot list network interfaces");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);

    std::vector<interface> found;
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        if (each->ifa_addr == nullptr || (each->ifa_flags & IFF_UP) == 0) continue;
        if (each->ifa_addr->sa_family != AF_INET && each->ifa_addr->sa_family != AF_INET6) continue;
        found.push_back({each->ifa_name, from_native(*each->ifa_addr)});
    }
    return found;
}

}  // namespace sideband::io
