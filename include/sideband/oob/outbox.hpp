#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <utility>

#include <sideband/core/list.hpp>
#include <sideband/core/operation.hpp>
#include <sideband/core/scheduler.hpp>
#include <sideband/oob/frame_stream.hpp>
#include <sideband/oob/ring_writer.hpp>

namespace sideband::oob {

class outbox;

inline error endpoint_closed() { return {errc::closed, "the endpoint has been closed"}; }

/// A message that an outbox has been asked to send.
class outgoing : public completion, public detail::hook<outgoing> {
public:
    /// When it counts as sent.
    enum class until : bool { committed, written };

    template <sendable Bytes>
    outgoing(topic subject, Bytes&& bytes, until done)
        : bytes_(std::forward<Bytes>(bytes)), subject_(subject), until_(done) {}

    outgoing(outgoing&&) noexcept = default;
    ~outgoing() { withdraw(); }

    /// Ends it at once, and lets go of its memory: as cancelled, unless it is already committed.
    inline void withdraw() noexcept;

    [[nodiscard]] topic subject() const noexcept { return subject_; }
    [[nodiscard]] bool ends_when_written() const noexcept { return until_ == until::written; }
    [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }

private:
    friend outbox;

    enum class stage : std::uint8_t { waiting, in_lane, offered, streaming, committed };

    payload bytes_;
    topic subject_;
    outbox* box_ = nullptr;   ///< Null unless it is in progress.
    std::uint64_t mark_ = 0;  ///< Its offer's serial number; once committed, where it ends.
    until until_;
    stage stage_ = stage::waiting;
};

/// The sending half of the protocol, for one peer: turns messages into frames, as credit allows.
/// It does no I/O, and schedules its carrier when it has something to write.
///
/// Messages wait in one queue. One that cannot go as a single frame opens a *lane* for its topic,
/// where later ones on that topic line up behind it while other topics pass.
class outbox {
public:
    /// Larger payloads are lent to the stream instead of copied.
    static constexpr std::size_t copy_limit = std::size_t{32} << 10U;

    /// Staging stops at this size, and so it is also the size of a busy sender's writes.
    static constexpr std::size_t stage_limit = std::size_t{128} << 10U;

    outbox(name to, scheduler& on, runnable& carrier) noexcept;
    outbox(outbox&&) = delete;
    ~outbox();

    /// `is_urgent` says that the caller is about to wait for it to be written.
    [[gnu::always_inline]] void submit(outgoing& message, bool is_urgent) {
        const std::size_t size = message.size();
        const bool goes_whole =
            cost_of(size) <= credit_ && has_room() && waiting_.empty() && lanes_.empty();
        if (goes_whole && ring_ != nullptr && (is_urgent || size >= ring_->batch_limit()) &&
            write_to_ring(message, is_urgent)) {
            return;
        }
        scheduler_->schedule(*carrier_);
        if (goes_whole && is_worth_staging(size)) [[likely]] {
            credit_ -= cost_of(size);
            message.bytes_.copy_to(stream_.stage({frame_kind::message, message.subject_, size}),
                                   size);
            return commit(message);
        }
        message.box_ = this;
        waiting_.push_back(message);
        pump();
    }

    /// Whether enough is staged to be written without waiting for more. A ring has no system call
    /// to share, so it takes small batches, which its reader can start on.
    [[nodiscard]] bool has_batch() const noexcept {
        // Further on, the ring has proved to be full, and is being watched for room.
        const std::size_t staged = stream_.staged_size();
        return ring_ != nullptr && staged >= ring_batch && staged < ring::writer::usual_record;
    }

    /// Lets whole messages skip the stream while that is empty, and go straight into the ring that
    /// it is written to. The carrier must then publish them.
    void use_ring(ring::writer* ring) noexcept { ring_ = ring; }

    void withdraw(outgoing& message) noexcept;

    /// Fails every message in progress.
    void fail_all(const error& cause) noexcept;

    /// Commits a frame that needs no credit and waits behind no message.
    template <std::same_as<std::uint64_t>... Values>
    void control(frame_kind kind, topic subject, Values... values) {
        [[maybe_unused]] std::byte* to =
            stream_.stage({kind, subject, sizeof(std::uint64_t) * sizeof...(values)});
        ((to = detail::store_little(to, values)), ...);
        scheduler_->schedule(*carrier_);
    }

    void greet(bytes_view greeting) {
        detail::copy_bytes(stream_.stage({frame_kind::greeting, {}, greeting.size()}), greeting);
    }

    /// What the receiver has said.
    void on_credit(std::size_t bytes) {
        credit_ += bytes;
        pump();
    }
    void on_accept(topic subject, std::uint64_t serial);
    void on_pause(topic subject);
    void on_resume(topic subject);

    /// Lets messages be committed: a connection is ready for them.
    void open();

    /// Ends this connection's share of the stream with a `park` or `goodbye` frame.
    void seal(frame_kind last);

    /// Whether a connection would get anything from it. An offer that is out waits for its answer.
    [[nodiscard]] bool can_move() const noexcept {
        return !waiting_.empty() || !ready_lanes_.empty() ||
               stream_.written() != stream_.committed();
    }

    [[nodiscard]] bool has_uncommitted() const noexcept {
        return !waiting_.empty() || in_lanes_ != 0;
    }

    /// Whether someone is waiting to hear how a message fares.
    [[nodiscard]] bool has_unfinished() const noexcept {
        return has_uncommitted() || !unwritten_.empty();
    }

    /// Where in the stream the last committed message ends.
    [[nodiscard]] std::uint64_t messages_end() const noexcept { return messages_end_; }

    /// What the messages in progress have yet to add to the stream.
    [[nodiscard]] std::size_t uncommitted_bytes() const noexcept;

    template <class Visit>
    void for_each_unfinished(Visit visit) const {
        unwritten_.for_each(visit);
        for (const auto& [subject, each] : lanes_) each.messages.for_each(visit);
        waiting_.for_each(visit);
    }

    [[nodiscard]] frame_stream& stream() noexcept { return stream_; }
    [[nodiscard]] const frame_stream& stream() const noexcept { return stream_; }

    /// `size` bytes of the stream have been written.
    void advance(std::size_t size) {
        stream_.advance(size);
        while (!unwritten_.empty() && unwritten_.front()->mark_ <= stream_.written()) {
            finish(*unwritten_.front());
        }
        if (has_uncommitted()) pump();
    }

private:
    using queue = detail::list<outgoing, outgoing>;

    struct lane : detail::hook<lane> {
        queue messages;
        bool paused = false;
    };

    [[nodiscard]] bool has_room() const noexcept {
        return open_ && stream_.staged_size() < stage_limit;
    }

    static constexpr std::size_t ring_batch = std::size_t{12} << 10U;

    /// False if it must go by way of the stream.
    bool write_to_ring(outgoing& message, bool is_urgent) noexcept {
        const frame_header header{frame_kind::message, message.subject_, message.size()};
        const std::size_t size = header.size + header.length;
        if (size > ring::writer::usual_record || stream_.written() != stream_.committed())
            return false;
        std::byte* to = ring_->reserve(size);
        if (to == nullptr) return false;
        to = header.write(to);
        message.bytes_.advance(header.length, [&](bytes_view each) { to = ring_->copy(to, each); });
        ring_->commit(size);
        credit_ -= cost_of(header.length);
        if (is_urgent) {
            ring_->publish();
            finish(message);
        } else {
            ring_->nudge();
            scheduler_->schedule(*carrier_);
            commit(message);
        }
        return true;
    }

    /// A large ring is buffer enough, so only small messages are copied while it is full.
    [[nodiscard]] bool is_worth_staging(std::size_t size) const noexcept {
        if (ring_ != nullptr && ring_->is_large()) return size < ring_->batch_limit();
        return size <= copy_limit;
    }

    /// The last of `message` has joined the stream.
    void commit(outgoing& message) noexcept {
        messages_end_ = message.mark_ = stream_.committed();
        if (message.until_ == outgoing::until::committed && stream_.lender() != &message.bytes_) {
            return finish(message);
        }
        message.stage_ = outgoing::stage::committed;
        message.box_ = this;
        unwritten_.push_back(message);
    }

    static void finish(outgoing& message) noexcept {
        message.unlink();
        message.box_ = nullptr;
        message.succeed();
    }

    void pump();
    bool step_queue();
    bool step_lane(lane& turn);
    bool emit(frame_kind kind, outgoing& message);
    void review(topic subject);

    frame_stream stream_;
    ring::writer* ring_ = nullptr;
    std::size_t credit_ = 0;
    bool open_ = false;
    bool lanes_first_ = false;  ///< Alternates with each loan, so that neither side starves.
    queue waiting_;
    queue unwritten_;
    std::unordered_map<topic, lane> lanes_;
    detail::list<lane, lane> ready_lanes_;
    std::size_t in_lanes_ = 0;
    std::uint64_t offers_made_ = 0;
    std::uint64_t messages_end_ = 0;
    name to_;
    scheduler* scheduler_;
    runnable* carrier_;
};

inline void outgoing::withdraw() noexcept {
    if (box_ != nullptr) [[unlikely]]
        box_->withdraw(*this);
}

}  // namespace sideband::oob
