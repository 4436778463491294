#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <sideband/core/task.hpp>
#include <sideband/io/descriptor.hpp>
#include <sideband/io/retry.hpp>

namespace sideband::io {

/// A connected stream socket.
class socket {
public:
    socket() = default;
    socket(backend& owner, status opened) noexcept
        : network_(&owner.network()), descriptor_(owner, opened) {}

    /// Begins to connect; a failure that takes time shows at the first write.
    static socket connect(backend& owner, const address& to, socket_options options = {});

    socket(socket&&) noexcept = default;
    socket& operator=(socket&& other) noexcept {
        std::swap(network_, other.network_);
        std::swap(descriptor_, other.descriptor_);
        return *this;
    }
    ~socket() { stop_sending(); }

    explicit operator bool() const noexcept { return static_cast<bool>(descriptor_); }
    [[nodiscard]] int number() const noexcept { return descriptor_.number(); }

    status try_read(std::span<const writable_bytes> into) noexcept {
        return network_->receive(number(), into);
    }

    status try_write(std::span<const bytes_view> from) noexcept {
        return network_->send(number(), from);
    }

    /// Fills `into`. Fails with the system's error, or `connection_reset` if the stream ends first.
    task<> read_exactly(writable_bytes into);

    /// The same, but content with the first `least` bytes. Gives the count that it read.
    task<std::size_t> read_at_least(writable_bytes into, std::size_t least);

    task<> write_all(bytes_view from);

    void stop_sending() noexcept {
        if (descriptor_) network_->stop_sending(number());
    }

    [[nodiscard]] std::size_t unacknowledged() const noexcept {
        return network_->unacknowledged(number());
    }

    [[nodiscard]] bool is_answering() const noexcept { return network_->is_answering(number()); }

private:
    network* network_ = nullptr;
    descriptor descriptor_;
};

/// A listening stream socket.
class listener {
public:
    /// If `where` leaves the port open, takes the first free one of `ports`.
    listener(backend& owner, address where, socket_options options = {}, port_range ports = {});
    listener(listener&&) noexcept = default;
    ~listener() {
        if (descriptor_) owner_->network().stop_listening(descriptor_.number());
    }

    /// With its port filled in.
    [[nodiscard]] const address& local_address() const noexcept { return address_; }

    /// Fails with the system's error, such as running out of descriptors, and can be tried again.
    task<socket> accept();

    /// Hangs up on a caller that is waiting, which takes a descriptor for a moment. False if there
    /// was none.
    bool turn_away();

private:
    backend* owner_;
    descriptor descriptor_;
    address address_;
};

}  // namespace sideband::io
