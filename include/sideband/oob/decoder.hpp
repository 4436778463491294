#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <sideband/oob/mailbox.hpp>

namespace sideband::oob {

/// What becomes of a user's message that no receive is waiting for.
enum class unclaimed : std::uint8_t {
    queue,
    leave,           ///< Decoding stops before it.
    leave_if_alone,  ///< The same, unless some receive waits, and so may want what is behind it.
};

/// Turns one peer's bytes into frames, and acts on them. It does no I/O. Each call that is given
/// bytes throws `protocol_violation` if they make no sense, after which the stream is of no use.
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

    decoder(mailbox& box, sender& from, listener& session) noexcept
        : box_(&box), from_(&from), session_(&session) {}

    [[nodiscard]] mailbox& box() const noexcept { return *box_; }
    [[nodiscard]] sender& from() const noexcept { return *from_; }

    void begin_connection() noexcept { has_ended_ = false; }

    /// Decodes the next bytes of the stream where they lie. Gives back what it has left, which
    /// starts with a frame.
    bytes_view decode(bytes_view input, unclaimed treatment) {
        if (!cut_off_.empty() || has_ended_) [[unlikely]]
            input = resume(input);
        if (current_ != nullptr) input = fill(input);
        input = parse(input, treatment);
        from_->is_inside_frame = current_ != nullptr || !cut_off_.empty();
        replenish();
        return input;
    }

    /// Whether much is yet to be read of a message that no receive has taken.
    [[nodiscard]] bool is_reading_ahead() const noexcept {
        return current_ != nullptr && current_->taken_by == nullptr &&
               current_->size - current_->filled >= 4 * direct_threshold;
    }

    /// Renews the credit that the peer's messages have used.
    void replenish() { box_->replenish(*from_); }

    /// For a transport that reads: where the next bytes go, as a prefix of `spans`. The bulk of a
    /// large message goes straight to its destination. `commit` must follow, if anything is read,
    /// before any other work is done.
    std::span<const writable_bytes> targets(writable_bytes scratch,
                                            std::span<writable_bytes> spans) noexcept {
        std::size_t used = 0;
        direct_ = frame_left_ >= direct_threshold ? frame_left_ : 0;
        if (direct_ != 0) used = list_destination(spans.first(spans.size() - 1));
        if (direct_ == 0) {
            spans[used++] = scratch.first(std::min(read_size_, scratch.size()));
        } else if (direct_ == frame_left_) {
            // Enough to learn what comes next, and little to copy if it is large again.
            spans[used++] = scratch.first(256);
        }
        return spans.first(used);
    }

    /// As `decode`, for `size` bytes that have been read to the targets.
    bytes_view commit(bytes_view scratch, std::size_t size, unclaimed treatment) {
        if (direct_ != 0) size -= commit_direct(std::min(size, direct_));
        return decode(scratch.first(size), treatment);
    }

private:
    static constexpr std::size_t direct_threshold = std::size_t{16} << 10U;

    /// Few enough that they are received within one turn, and while still in cache.
    static constexpr std::size_t messages_per_read = 1024;

    bytes_view parse(bytes_view input, unclaimed treatment) {
        while (input.size() >= frame_header::size) {
            const frame_header header = frame_header::read(input.data());
            const bytes_view body = input.subspan(frame_header::size);
            if (header.kind == frame_kind::message) [[likely]] {
                read_size_ = (header.size + header.length) * messages_per_read;
                if (!from_->transfers.empty()) [[unlikely]]
                    begin_message(header.subject);
                if (header.length <= body.size()) [[likely]] {
                    const bool may_queue = !may_leave(header.subject, treatment);
                    if (!box_->on_message(*from_, header.subject, body.first(header.length),
                                          may_queue)) {
                        return input;
                    }
                    input = body.subspan(header.length);
                    continue;
                }
            }
            if (starts_message(header.kind) && may_leave(header.subject, treatment) &&
                !box_->is_wanted(*from_, header.subject)) {
                return input;
            }
            if (header.kind == frame_kind::message || header.kind == frame_kind::chunk) {
                begin_payload(header);
                input = fill(body);
            } else if (control(header, body)) {
                input = body.subspan(header.length);
            } else {
                break;
            }
        }
        if (!input.empty()) cut_off_.assign(input.begin(), input.end());
        return {};
    }

    static constexpr bool starts_message(frame_kind kind) noexcept {
        return kind == frame_kind::message || kind == frame_kind::begin ||
               kind == frame_kind::offer;
    }

    [[nodiscard]] bool may_leave(topic subject, unclaimed treatment) const noexcept {
        return treatment != unclaimed::queue && channel_of(subject) == channel::user &&
               (treatment == unclaimed::leave || !box_->is_awaited());
    }

    /// Passes on what belongs to the current frame's payload, and gives back the rest.
    bytes_view fill(bytes_view input) {
        const std::size_t size = std::min(input.size(), frame_left_);
        mailbox::on_bytes(*current_, input.first(size));
        advance_frame(size);
        return input.subspan(size);
    }

    bytes_view resume(bytes_view input);
    std::size_t list_destination(std::span<writable_bytes> spans) noexcept;
    std::size_t commit_direct(std::size_t size);
    void begin_payload(frame_header header);
    void advance_frame(std::size_t size);
    bool control(frame_header header, bytes_view available);
    void announce(topic subject, std::uint64_t size, std::uint64_t serial);
    void begin_message(topic subject) const;
    transfer& expect_transfer(topic subject) const;

    mailbox* box_;
    sender* from_;
    listener* session_;
    std::vector<std::byte> cut_off_;  ///< The start of a header or of a control frame.
    transfer* current_ = nullptr;     ///< The message whose frame is partly read.
    std::size_t read_size_ = max_frame_payload;
    std::size_t frame_left_ = 0;
    std::size_t direct_ = 0;  ///< How much of the read in hand bypasses the scratch memory.
    bool has_ended_ = false;  ///< The connection's last frame has come.
};

}  // namespace sideband::oob
