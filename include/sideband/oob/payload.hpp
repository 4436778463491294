#pragma once

#include <array>
#include <concepts>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <sideband/core/buffer.hpp>
#include <sideband/oob/span_cursor.hpp>

namespace sideband {
namespace oob {

template <class T>
concept contiguous_bytes =
    std::convertible_to<const T&, std::string_view> || std::convertible_to<const T&, bytes_view>;

template <class T, class Span>
concept list_of = requires(const T& pieces) {
    { *std::begin(pieces) } -> std::convertible_to<Span>;
    std::size(pieces);
};

/// \private
template <contiguous_bytes T>
bytes_view view_of(const T& bytes) noexcept {
    if constexpr (std::convertible_to<const T&, bytes_view>) {
        return bytes;
    } else {
        return to_bytes(bytes);
    }
}

}  // namespace oob

/// What can be sent: a span of bytes, text, a `buffer`, or a list of spans. The operation takes
/// over an rvalue buffer and copies an rvalue string or container; all else it only borrows.
template <class T>
concept sendable = oob::contiguous_bytes<std::remove_reference_t<T>> ||
                   oob::list_of<std::remove_reference_t<T>, bytes_view>;

/// What can be received into: a span of bytes, or a list of spans.
template <class T>
concept receivable = std::convertible_to<T, writable_bytes> ||
                     oob::list_of<std::remove_reference_t<T>, writable_bytes>;

/// Several pieces to send as one message.
template <oob::contiguous_bytes... Pieces>
std::array<bytes_view, sizeof...(Pieces)> gather(const Pieces&... pieces) noexcept {
    return {oob::view_of(pieces)...};
}

/// Several pieces for one message to fill, in turn.
template <std::convertible_to<writable_bytes>... Pieces>
std::array<writable_bytes, sizeof...(Pieces)> scatter(Pieces&&... pieces) noexcept {
    return {writable_bytes(std::forward<Pieces>(pieces))...};
}

namespace oob {

/// The bytes of a message on its way out.
/// \private
class payload : public span_cursor<const std::byte> {
public:
    template <sendable Bytes>
        requires contiguous_bytes<std::remove_reference_t<Bytes>>
    explicit payload(Bytes&& bytes) {
        if constexpr (std::same_as<Bytes, buffer>) {
            own(std::forward<Bytes>(bytes));
        } else if constexpr (std::ranges::borrowed_range<Bytes> ||
                             std::is_pointer_v<std::decay_t<Bytes>>) {
            reset(view_of(bytes));
        } else {
            own(buffer(view_of(bytes)));
        }
    }

    template <list_of<bytes_view> Pieces>
    explicit payload(Pieces&& pieces) : span_cursor(std::in_place, pieces) {
        static_assert(std::is_lvalue_reference_v<Pieces> ||
                          std::ranges::borrowed_range<std::ranges::range_value_t<Pieces>>,
                      "pieces are only borrowed: name the list that owns them");
    }

    /// Only before any of it has been read.
    payload(payload&& other) noexcept : span_cursor(std::move(static_cast<span_cursor&>(other))) {
        if (!other.owned_.empty()) own(std::move(other.owned_));
    }

    ~payload() = default;

    /// All of its bytes, owned.
    buffer into_buffer() && {
        if (!owned_.empty()) return std::move(owned_);
        buffer whole;
        whole.reset(size(), size());
        copy_to(whole.data(), size());
        return whole;
    }

private:
    void own(buffer&& bytes) noexcept {
        owned_ = std::move(bytes);
        reset(owned_.bytes());
    }

    buffer owned_;
};

/// The user's memory that a receive fills.
/// \private
using room = span_cursor<std::byte>;

/// \private
template <receivable Memory>
room room_in(Memory&& memory) {
    if constexpr (std::convertible_to<Memory, writable_bytes>) {
        return room(writable_bytes(std::forward<Memory>(memory)));
    } else {
        return {std::in_place, memory};
    }
}

}  // namespace oob
}  // namespace sideband
