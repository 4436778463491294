#pragma once

#include <cstddef>
#include <utility>

#include <sideband/core/buffer.hpp>

namespace sideband::oob {

/// The memory that all of an endpoint's links read into, so that a quiet one needs no buffer.
class scratch_space {
public:
    static constexpr std::size_t size = std::size_t{128} << 10U;

    /// Its contents last until the next link reads.
    writable_bytes bytes() {
        current_.reset(size, size);
        return current_.bytes();
    }

    /// One link at a time can make them last longer: until `give_back`.
    [[nodiscard]] bool can_lend() const noexcept { return !is_lent_; }
    void lend() noexcept {
        std::swap(current_, lent_);
        is_lent_ = true;
    }
    void give_back() noexcept {
        std::swap(current_, lent_);
        is_lent_ = false;
    }

private:
    buffer current_;
    buffer lent_;
    bool is_lent_ = false;
};

}  // namespace sideband::oob
