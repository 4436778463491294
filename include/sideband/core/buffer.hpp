#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <string_view>
#include <utility>

namespace sideband {

using bytes_view = std::span<const std::byte>;
using writable_bytes = std::span<std::byte>;

inline bytes_view to_bytes(std::string_view text) noexcept {
    return std::as_bytes(std::span(text));
}

inline std::string_view to_text(bytes_view bytes) noexcept {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

namespace detail {

template <std::size_t Width>
[[gnu::always_inline]] inline void copy_both_ends(std::byte* to, bytes_view from) noexcept {
    std::memcpy(to, from.data(), Width);
    std::memcpy(to + from.size() - Width, from.data() + from.size() - Width, Width);
}

/// Above this size, `memcpy` hands a copy to the processor's microcode.
inline constexpr std::size_t microcode_copy = 2048;

/// AMD's microcode is several times slower if the target's offset in its page is just past the
/// source's, which is common: page-aligned data behind a short header.
inline bool is_awkward_copy(const std::byte* to, const std::byte* from) noexcept {
    const auto lead = reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
    return (lead - 1) % 4096 < 31;
}

void copy_in_pieces(std::byte* to, bytes_view from) noexcept;

/// `memcpy` that takes empty ranges, and spares short ones the call. Gives the end of the copy.
[[gnu::always_inline]] inline std::byte* copy_bytes(std::byte* to, bytes_view from) noexcept {
    const std::size_t size = from.size();
    if (size > 64) {
        if (size > microcode_copy && is_awkward_copy(to, from.data())) [[unlikely]] {
            copy_in_pieces(to, from);
        } else {
            std::memcpy(to, from.data(), size);
        }
    } else if (size >= 32) {
        copy_both_ends<32>(to, from);
    } else if (size >= 16) {
        copy_both_ends<16>(to, from);
    } else if (size >= 8) {
        copy_both_ends<8>(to, from);
    } else {
        for (std::size_t i = 0; i < size; ++i) to[i] = from[i];
    }
    return to + size;
}

/// Room for `size` bytes, for `operator delete`. Very large blocks ask for huge pages.
std::byte* allocate_bytes(std::size_t size);

}  // namespace detail

/// Owned bytes, move-only. As with `std::string`, short contents live inside the object, so a view
/// of them does not follow a move.
class buffer {
public:
    static constexpr std::size_t inline_capacity = 64;

    buffer() noexcept {}  // NOLINT(modernize-use-equals-default): that would zero the storage.

    /// `size` zeros.
    explicit buffer(std::size_t size) {
        reset(size, size);
        std::memset(data(), 0, size);
    }

    explicit buffer(bytes_view contents) {
        reset(contents.size(), contents.size());
        detail::copy_bytes(data(), contents);
    }

    explicit buffer(std::string_view contents) : buffer(to_bytes(contents)) {}

    buffer(buffer&& other) noexcept { take(other); }

    buffer& operator=(buffer&& other) noexcept {
        if (this == &other) return *this;
        release();
        take(other);
        return *this;
    }

    ~buffer() { release(); }

    /// Makes it `size` bytes of unspecified content, allocating `capacity` if they do not fit.
    void reset(std::size_t size, std::size_t capacity) {
        if (size > capacity_) {
            std::byte* block = detail::allocate_bytes(capacity);
            release();
            storage_.block = block;
            capacity_ = capacity;
        }
        size_ = size;
    }

    [[nodiscard]] std::byte* data() noexcept {
        return is_inline() ? storage_.bytes.data() : storage_.block;
    }
    [[nodiscard]] const std::byte* data() const noexcept {
        return is_inline() ? storage_.bytes.data() : storage_.block;
    }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

    [[nodiscard]] std::byte* begin() noexcept { return data(); }
    [[nodiscard]] std::byte* end() noexcept { return data() + size_; }
    [[nodiscard]] const std::byte* begin() const noexcept { return data(); }
    [[nodiscard]] const std::byte* end() const noexcept { return data() + size_; }

    [[nodiscard]] writable_bytes bytes() noexcept { return {data(), size_}; }
    [[nodiscard]] bytes_view bytes() const noexcept { return {data(), size_}; }
    [[nodiscard]] std::string_view text() const noexcept { return to_text(bytes()); }

private:
    union storage {
        std::array<std::byte, inline_capacity> bytes;
        std::byte* block;
    };

    [[nodiscard]] bool is_inline() const noexcept { return capacity_ == inline_capacity; }

    void release() noexcept {
        if (!is_inline()) ::operator delete(storage_.block);
    }

    void take(buffer& other) noexcept {
        size_ = std::exchange(other.size_, 0);
        capacity_ = std::exchange(other.capacity_, inline_capacity);
        if (!is_inline()) {
            storage_.block = other.storage_.block;
        } else if (size_ != 0) {
            std::memcpy(&storage_, &other.storage_, sizeof storage_);
        }
    }

    std::size_t size_ = 0;
    std::size_t capacity_ = inline_capacity;
    storage storage_;
};

}  // namespace sideband
