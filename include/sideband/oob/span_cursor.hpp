#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include <sideband/core/buffer.hpp>

namespace sideband::oob {

/// A position in one or more spans of someone else's memory, which it treats as one run of bytes.
/// It keeps its own copy of the list.
template <class Byte>
class span_cursor {
    using piece = std::span<Byte>;

public:
    span_cursor() noexcept {}  // NOLINT(modernize-use-equals-default): that would zero `few_`.

    explicit span_cursor(piece only) noexcept : current_(only), size_(only.size()) {}

    template <class Pieces>
    span_cursor(std::in_place_t /*unused*/, const Pieces& pieces) : count_(std::size(pieces)) {
        if (count_ > few_.size()) many_ = std::make_unique_for_overwrite<stored[]>(count_);
        stored* to = list();
        for (const piece each : pieces) {
            *to++ = {each.data(), each.size()};
            size_ += each.size();
        }
    }

    span_cursor(span_cursor&& other) noexcept
        : current_(other.current_),
          size_(other.size_),
          position_(other.position_),
          count_(other.count_),
          next_(other.next_),
          many_(std::move(other.many_)) {
        if (!many_) std::copy_n(other.few_.begin(), count_, few_.begin());
    }

    ~span_cursor() = default;

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] std::size_t position() const noexcept { return position_; }
    [[nodiscard]] std::size_t remaining() const noexcept { return size_ - position_; }

    /// Whether the spans are so short that copying them beats handing them to the kernel.
    [[nodiscard]] bool is_fragmented() const noexcept { return size_ < count_ * 1024; }

    /// Makes it the cursor of one span. Only for a cursor that has no list.
    void reset(piece only) noexcept {
        current_ = only;
        size_ = only.size();
        position_ = 0;
    }

    void rewind() noexcept {
        current_ = count_ == 0 ? piece(current_.data() - position_, size_) : piece();
        position_ = next_ = 0;
    }

    /// Moves on by `size` bytes, which must be there, showing each piece of them to `visit`.
    template <class Visit>
    [[gnu::always_inline]] void advance(std::size_t size, Visit visit) {
        position_ += size;
        // One call of `visit`, so that it is inlined.
        for (;; current_ = list()[next_++].view()) {
            const std::size_t step = std::min(size, current_.size());
            visit(current_.first(step));
            current_ = current_.subspan(step);
            size -= step;
            if (size == 0) [[likely]]
                return;
        }
    }

    void skip(std::size_t size) noexcept {
        advance(size, [](piece /*unused*/) {});
    }

    [[gnu::always_inline]] void copy_to(std::byte* to, std::size_t size) noexcept {
        advance(size, [&](piece each)
                          __attribute__((always_inline)) { to = detail::copy_bytes(to, each); });
    }

    [[gnu::always_inline]] void fill_from(bytes_view from) noexcept {
        advance(from.size(), [&](piece each) __attribute__((always_inline)) {
            detail::copy_bytes(each.data(), from.first(each.size()));
            from = from.subspan(each.size());
        });
    }

    /// Lists in `out` as much of the next `size` bytes as it has room for, without moving on.
    /// Gives the count of spans, and leaves in `size` the bytes that they cover.
    std::size_t upcoming(std::size_t& size, std::span<piece> out) noexcept {
        std::size_t used = 0;
        std::size_t left = size;
        piece each = current_;
        for (std::size_t next = next_; used < out.size(); each = list()[next++].view()) {
            each = each.first(std::min(left, each.size()));
            if (!each.empty()) out[used++] = each;
            left -= each.size();
            if (left == 0) break;
        }
        size -= left;
        return used;
    }

private:
    /// A span that costs nothing to leave unset.
    struct stored {
        Byte* data;
        std::size_t size;

        [[nodiscard]] piece view() const noexcept { return {data, size}; }
    };

    stored* list() noexcept { return many_ ? many_.get() : few_.data(); }

    piece current_;
    std::size_t size_ = 0;
    std::size_t position_ = 0;
    std::size_t count_ = 0;  ///< Of the list; a single span needs none.
    std::size_t next_ = 0;
    std::unique_ptr<stored[]> many_;
    std::array<stored, 4> few_;
};

}  // namespace sideband::oob
