#pragma once

#include <cstddef>
#include <cstdint>

#include <sideband/core/buffer.hpp>
#include <sideband/core/endian.hpp>
#include <sideband/core/name.hpp>

/// The frames of an authenticated stream; docs/wire-format.md tells how they fit together.
namespace sideband::oob {

/// Users' messages and the services' are matched apart, and no wildcard crosses between them.
enum class channel : std::uint8_t { user, service };

/// A tag on a channel: the unit of ordering and of flow control.
enum class topic : std::uint64_t {};

constexpr topic make_topic(channel on, tag label) noexcept {
    return topic{(std::uint64_t{static_cast<std::uint8_t>(on)} << 32U) | label.value};
}
constexpr channel channel_of(topic subject) noexcept {
    return static_cast<channel>(static_cast<std::uint64_t>(subject) >> 32U);
}
constexpr tag tag_of(topic subject) noexcept { return tag(static_cast<std::uint64_t>(subject)); }

enum class frame_kind : std::uint8_t {
    message,   ///< A whole message, paid for with credit.
    chunk,     ///< The next piece of the message that was begun or accepted on its topic.
    begin,     ///< (size) Starts a message of several chunks, paid for with credit.
    offer,     ///< (size, serial) Asks for room for a message that has no credit.
    accept,    ///< (serial) Grants that room.
    abort,     ///< Withdraws the message that was begun or offered on its topic.
    credit,    ///< (bytes) Grants room for messages on any topic.
    pause,     ///< Messages on its topic must be offered, whatever the credit.
    resume,    ///< Ends that pause.
    greeting,  ///< (packed credit and addresses) The first frame between two peers.
    park,      ///< The last frame of a connection; the stream goes on in the next one.
    goodbye,   ///< The last frame of all.
};

inline constexpr std::size_t max_frame_payload = std::size_t{1} << 20U;
inline constexpr std::size_t max_control_payload = std::size_t{16} << 10U;
inline constexpr std::size_t max_message_size = std::size_t{1} << 40U;

/// What a message counts against its receiver's budget: about the memory that it takes there.
constexpr std::size_t cost_of(std::size_t size) noexcept {
    constexpr std::size_t bookkeeping = 192;
    return size <= buffer::inline_capacity ? bookkeeping : bookkeeping + size;
}

struct frame_header {
    static constexpr std::size_t size = 8;

    frame_kind kind;
    topic subject;
    std::size_t length;  ///< Of the payload that follows.

    std::byte* write(std::byte* to) const noexcept {
        const auto bits = static_cast<std::uint64_t>(subject);
        return detail::store_little(to, (bits << 32U) | (std::uint64_t{length} << 8U) |
                                            (bits >> 32U << 7U) | static_cast<std::uint8_t>(kind));
    }

    static frame_header read(const std::byte* from) noexcept {
        const auto word = detail::load_little<std::uint64_t>(from);
        return {.kind = static_cast<frame_kind>(word & 0x7fU),
                .subject = topic{((word & 0x80U) << 25U) | (word >> 32U)},
                .length = (word >> 8U) & 0xff'ffffU};
    }
};

}  // namespace sideband::oob
