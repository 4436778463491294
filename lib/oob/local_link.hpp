#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <sideband/io/descriptor.hpp>
#include <sideband/oob/ring_writer.hpp>

#include "link.hpp"
#include "ring_reader.hpp"

namespace sideband::oob {

class neighbourhood;

/// A link to a process on this host. It starts on its Unix socket, and moves to rings in shared
/// memory once it is busy. The socket then only wakes a sleeper, and tells when the peer has gone.
///
/// The *maker* sends the memory along with some bytes of the stream. The other side, if it can map
/// it, notes there how much it has written to the socket, and writes the rest to its ring. On
/// seeing that, the maker does the same. Either can fail at any step, and stays on the socket.
///
/// local_link.cpp has that move, and local_link_rings.cpp the traffic after it.
class local_link final : public link, public detail::hook<local_link>, ring::writer::owner {
public:
    local_link(link_ends ends, io::socket socket, neighbourhood& among, bool is_maker) noexcept;
    ~local_link() override;

    void write() noexcept override { writer_ ? write_to_ring() : link::write(); }
    void stop() noexcept override;
    [[nodiscard]] std::uint64_t bytes_read() const noexcept override {
        return link::bytes_read() + (reader_ ? reader_->bytes_consumed() : 0);
    }

    // For the neighbourhood.

    /// Starts to fetch what a small message and its answer will need.
    void prefetch() const noexcept;

    /// Delivers the messages that have receives, and holds the rest. Says whether anything moved.
    bool poll(time_point now) noexcept {
        const bool has_input = reader_ && (!frames.empty() || reader_->has_news());
        if (!has_input && !is_blocked_ && !has_consumed_) [[likely]]
            return false;
        return serve(now, has_input);
    }

    [[nodiscard]] bool holds_frames() const noexcept { return !frames.empty(); }

    /// Queues what it holds, if that has waited long enough. `is_receiving` says whether the
    /// application has taken a message since the last poll. It waits `patience` times as long as a
    /// link among few would. Says whether it did.
    bool review(time_point now, bool is_receiving, int patience) noexcept;

    /// Has the socket tell of whatever comes next. False if something has come already.
    bool doze() noexcept;

    /// Takes that back.
    void stir() noexcept {
        if (reader_) reader_->stir();
    }

    [[nodiscard]] lookahead* as_partner() noexcept { return reader_ ? this : nullptr; }

    /// Whether nothing has moved since the last call.
    bool has_been_quiet() noexcept { return !std::exchange(has_moved_, false); }

    /// Says whether its ring is still larger than the smallest.
    bool shrink_if_idle() noexcept;

private:
    // local_link.cpp
    io::status send(std::span<const bytes_view> from) noexcept override;
    io::status receive() override;
    void listen() noexcept override;
    [[nodiscard]] bool may_rest() const noexcept override { return !reader_; }
    io::status receive_stream();
    void count_transfer(std::size_t size) noexcept;
    void make_memory() noexcept;
    bool map_memory(int descriptor) noexcept;
    void start_writing() noexcept;
    [[nodiscard]] ring::direction way_out() const noexcept;
    [[nodiscard]] ring::direction way_in() const noexcept;

    // local_link_rings.cpp
    bool grant(std::size_t level, writable_bytes memory) noexcept override;
    void reclaim(std::size_t level, writable_bytes memory) noexcept override;
    time_point now() noexcept override { return ends_.loop->now(); }
    void wake_reader() noexcept override { ring_bell(); }
    void refill() noexcept override;
    void linger() noexcept override;
    void offer() noexcept override;
    void settle() noexcept override { read_ring(unclaimed::queue, 1); }
    bool serve(time_point now, bool has_input) noexcept;
    void write_to_ring() noexcept;
    bool read_ring(unclaimed treatment, std::uint64_t most) noexcept;
    void finish_record() noexcept;
    void next_record() noexcept;
    void ring_bell() noexcept;
    void check_rings() noexcept;

    neighbourhood* neighbourhood_;
    std::shared_ptr<std::byte> memory_;
    io::descriptor offer_;  ///< The memory, until it has been sent.
    std::optional<ring::writer> writer_;
    std::optional<ring::reader> reader_;
    std::uint64_t socket_sent_ = 0;  ///< Of the stream, as is the next.
    std::uint64_t socket_received_ = 0;
    std::size_t transfers_ = 0;  ///< Since it last tried for rings.
    std::uint64_t consumed_at_bell_ = 0;
    std::uint64_t consumed_at_hold_ = 0;
    time_point held_since_ = never;
    io::spin_policy lingerer_;
    bool is_maker_;
    bool has_record_ = false;    ///< `frames` is the rest of one that is not yet consumed.
    bool has_consumed_ = false;  ///< Since the last poll.
    bool had_to_wait_ = false;   ///< For that record.
    bool has_moved_ = false;
    bool is_blocked_ = false;  ///< It has output, and its ring is full.
};

}  // namespace sideband::oob
