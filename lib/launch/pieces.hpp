#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include <sideband/oob/rpc.hpp>

/// The tree's messages travel in small pieces, each of which is a sign of life. Otherwise a large
/// one on a slow link would pass for silence, with the heartbeats queued behind it.
namespace sideband::launch {

template <class Message>
struct piece_of {
    static constexpr std::string_view command = Message::command;
    using reply = void;

    bytes_view bytes;
    bool is_last = false;
};

template <class Message>
void send_in_pieces(oob::rpc& over, name to, const Message& whole) {
    constexpr std::size_t largest_piece = std::size_t{32} << 10U;
    const buffer packed = pack(whole);
    for (bytes_view rest = packed.bytes(); !rest.empty();) {
        const bytes_view next = rest.first(std::min(rest.size(), largest_piece));
        rest = rest.subspan(next.size());
        over.notify(to, piece_of<Message>{next, rest.empty()});
    }
}

/// Calls `hear(from, whole)` for each piece, with a `Message` for a last one and otherwise with
/// nothing. Views in the message last only for the call.
template <class Message, class Hear>
void serve_in_pieces(oob::rpc& over, Hear hear) {
    const auto unfinished = std::make_shared<std::unordered_map<name, std::vector<std::byte>>>();
    over.serve<piece_of<Message>>([hear, unfinished](name from, piece_of<Message> piece) {
        std::vector<std::byte>& so_far = (*unfinished)[from];
        so_far.insert(so_far.end(), piece.bytes.begin(), piece.bytes.end());
        if (!piece.is_last) return hear(from, std::optional<Message>());
        const std::vector<std::byte> packed = std::exchange(so_far, {});
        hear(from, std::optional(unpack<Message>(bytes_view(packed))));
    });
}

}  // namespace sideband::launch
