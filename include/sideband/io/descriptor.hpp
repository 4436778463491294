#pragma once

#include <utility>

#include <sideband/io/backend.hpp>

namespace sideband::io {

/// Owns one of a backend's descriptors. Waits on it must end before it is closed.
class descriptor {
public:
    descriptor() = default;
    descriptor(backend& owner, int number) noexcept : owner_(&owner), number_(number) {}

    /// From a call that succeeded.
    descriptor(backend& owner, status opened) noexcept
        : descriptor(owner, static_cast<int>(opened.value)) {}

    descriptor(descriptor&& other) noexcept
        : owner_(other.owner_), number_(std::exchange(other.number_, -1)) {}

    descriptor& operator=(descriptor&& other) noexcept {
        if (this == &other) return *this;
        close();
        owner_ = other.owner_;
        number_ = std::exchange(other.number_, -1);
        return *this;
    }

    ~descriptor() { close(); }

    [[nodiscard]] int number() const noexcept { return number_; }
    explicit operator bool() const noexcept { return number_ >= 0; }

    void close() noexcept {
        if (number_ >= 0) owner_->close(std::exchange(number_, -1));
    }

private:
    backend* owner_ = nullptr;
    int number_ = -1;
};

}  // namespace sideband::io
