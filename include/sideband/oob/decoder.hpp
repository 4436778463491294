#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include <sideband/oob/mailbox.hpp>

namespace sideband::oob {

/// Turns one peer's bytes into frames, and acts on them. It does no I/O: it says where to read to,
/// and is then told how much was read.
///
/// Reads go to scratch memory that all peers share, so a quiet connection needs no buffer. The bulk
/// of a large message is read straight to its destination.
class decoder {
public:
    /// Takes the frames that are about the connection and not about messages.
    class listener {
    public:
        virtual void on_greeting(bytes_view greeting) = 0;
        virtual void on_last_frame(frame_kind kind) = 0;

    protected:
        ~listener() = default;
    };

    static constexpr std::size_t scratch_size = std::size_t{144} << 10U;

    decoder(mailbox& box, sender& from, listener& session, writable_bytes scratch) noexcept
        : box_(&box), from_(&from), session_(&session), scratch_(scratch) {}

    /// Where the next bytes go, as a prefix of `spans`. `commit` must follow, if anything is read,
    /// before any other work is done.
    std::span<const writable_bytes> targets(std::span<writable_bytes> spans) noexcept {
        std::size_t used = 0;
        direct_ = frame_left_ >= direct_threshold ? frame_left_ : 0;
        if (direct_ != 0) used = list_destination(spans.first(spans.size() - 1));
        if (direct_ == 0) {
            spans[used++] = scratch_.subspan(cut_off_.size()).first(read_size_);
        } else if (direct_ == frame_left_) {
            // Enough to learn what comes next, and little to copy if it is large again.
            spans[used++] = scratch_.first(256);
        }
        return spans.first(used);
    }

    /// Throws `protocol_violation`, after which the stream is of no more use.
    void commit(std::size_t size) {
        if (direct_ != 0) size -= commit_direct(std::min(size, direct_));
        detail::copy_bytes(scratch_.data(), cut_off_);
        const bytes_view rest = parse(scratch_.first(cut_off_.size() + size));
        cut_off_.assign(rest.begin(), rest.end());
        box_->replenish(*from_);
    }

private:
    static constexpr std::size_t direct_threshold = std::size_t{16} << 10U;

    /// Leaves room for what the last read cut off.
    static constexpr std::size_t longest_read =
        scratch_size - max_control_payload - frame_header::size;

    /// Few enough that they are received within one turn, and while still in cache.
    static constexpr std::size_t messages_per_read = 768;

    /// Gives back what is too short to act on.
    bytes_view parse(bytes_view input) {
        if (current_ != nullptr) input = fill(input);
        const std::size_t size = input.size();
        std::size_t messages = 0;
        while (input.size() >= frame_header::size) {
            const frame_header header = frame_header::read(input.data());
            const bytes_view body = input.subspan(frame_header::size);
            const bool is_whole = header.length <= body.size();
            if (header.kind == frame_kind::message && is_whole) [[likely]] {
                if (!from_->transfers.empty()) [[unlikely]]
                    expect_no_transfer(header.subject);
                box_->on_message(*from_, header.subject, body.first(header.length));
                input = body.subspan(header.length);
                ++messages;
            } else if (header.kind == frame_kind::message || header.kind == frame_kind::chunk) {
                begin_payload(header);
                input = fill(body);
            } else if (control(header, body)) {
                input = body.subspan(header.length);
            } else {
                break;
            }
        }
        read_size_ = messages == 0 ? longest_read
                                   : std::min(size / messages * messages_per_read, longest_read);
        return input;
    }

    /// Passes on what belongs to the current frame's payload, and gives back the rest.
    bytes_view fill(bytes_view input) {
        const std::size_t size = std::min(input.size(), frame_left_);
        mailbox::on_bytes(*current_, input.first(size));
        advance_frame(size);
        return input.subspan(size);
    }

    std::size_t list_destination(std::span<writable_bytes> spans) noexcept;
    std::size_t commit_direct(std::size_t size);
    void begin_payload(frame_header header);
    void advance_frame(std::size_t size);
    bool control(frame_header header, bytes_view available);
    void announce(topic subject, std::uint64_t size, std::uint64_t serial);
    void expect_no_transfer(topic subject) const;
    transfer& expect_transfer(topic subject) const;

    mailbox* box_;
    sender* from_;
    listener* session_;
    writable_bytes scratch_;
    std::vector<std::byte> cut_off_;  ///< The start of a header or of a control frame.
    transfer* current_ = nullptr;     ///< The message whose frame is partly read.
    std::size_t read_size_ = longest_read;
    std::size_t frame_left_ = 0;
    std::size_t direct_ = 0;  ///< How much of the read in hand bypasses the scratch memory.
};

}  // namespace sideband::oob
