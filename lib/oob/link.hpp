#pragma once

#include <cstdint>
#include <optional>

#include <sideband/core/condition.hpp>
#include <sideband/core/task.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/io/socket.hpp>
#include <sideband/oob/decoder.hpp>
#include <sideband/oob/outbox.hpp>

#include "connection_limit.hpp"
#include "scratch_space.hpp"

namespace sideband::oob {

/// What a link joins its socket to.
struct link_ends {
    io::loop* loop;
    outbox* out;
    decoder* in;
    runnable* carrier;  ///< Scheduled when there is cause to call `write` again.
    connection_limit::seat* seat;
    scratch_space* scratch;
};

/// Moves bytes between one socket and a peer's outbox and decoder. The other transports derive
/// from it, and change how the bytes travel.
class link : protected lookahead, runnable, io::timer {
public:
    link(link_ends ends, io::socket socket) noexcept;
    link(link&&) = delete;
    virtual ~link();

    /// Writes until the outbox is empty or the transport is full. One that fails is left to the
    /// reader, which must first drain what did arrive.
    virtual void write() noexcept {
        if (!writing_.watching()) write_to_socket();
    }

    /// Acts on what arrives, until the stream ends or `stop`. Throws `protocol_violation`.
    task<io::status> read_to_end();

    /// Reads and writes no more.
    virtual void stop() noexcept;

    void stop_sending() noexcept { socket_.stop_sending(); }

    /// Grows for as long as the peer is heard from.
    [[nodiscard]] virtual std::uint64_t bytes_read() const noexcept { return bytes_read_; }

    /// Bytes written that closing the link now might destroy.
    [[nodiscard]] virtual std::size_t unacknowledged() const noexcept {
        return socket_.unacknowledged();
    }

    [[nodiscard]] bool is_answering() const noexcept { return socket_.is_answering(); }

    /// Whether nothing more will be written unless the outbox gets more.
    [[nodiscard]] bool is_drained() const noexcept {
        return broken_ || !ends_.out->stream().has_output();
    }

protected:
    /// Few enough to be cheap to set up for each call, and enough for a write to be worth its cost.
    static constexpr std::size_t spans_per_call = 16;

    /// Gives the count of the stream's bytes that the socket has taken.
    virtual io::status send(std::span<const bytes_view> from) noexcept {
        return socket_.try_write(from);
    }

    /// Reads once, and acts on it. Throws `protocol_violation`.
    virtual io::status receive();

    /// Waits for the socket's next input.
    virtual void listen() noexcept {
        ends_.seat->touch();
        ends_.loop->start(reading_);
    }

    /// Whether the socket carries the stream, and so can be left unread for a while.
    [[nodiscard]] virtual bool may_rest() const noexcept { return true; }

    /// Whether what is unread may hold a message that is awaited, or the credit that a send needs.
    [[nodiscard]] bool is_waited_on() const noexcept {
        return ends_.in->box().is_awaited() || ends_.out->has_uncommitted();
    }

    void settle() noexcept override;

    /// Runs `step`, and fails the link with what it throws.
    template <class Step>
    void guarded(Step step) noexcept {
        try {
            step();
        } catch (const error& cause) {
            fail(cause);
        }
    }

    void fail(const error& cause) noexcept;
    [[nodiscard]] bool is_stopped() const noexcept { return end_.has_value(); }

    template <void (link::*Attempt)() noexcept>
    struct call_watch final : io::watch {
        call_watch(link& of, io::interest wanted) noexcept
            : watch(of.socket_.number(), wanted), owner(&of) {}
        void attempt() noexcept override { (owner->*Attempt)(); }

        link* owner;
    };

    void write_to_socket() noexcept;
    void read_from_socket() noexcept;

    link_ends ends_;
    io::socket socket_;
    call_watch<&link::write_to_socket> writing_;
    call_watch<&link::read_from_socket> reading_;

private:
    void run() noexcept override;
    void let_go() noexcept;
    [[nodiscard]] bool should_rest() const noexcept;
    void expire() noexcept override;
    void read_on() noexcept override;

    std::uint64_t bytes_read_ = 0;
    std::optional<result<io::status>> end_;
    condition ended_;
    int rests_ = 0;  ///< Within the message that is being read.
    bool broken_ = false;
    bool has_scratch_ = false;
};

}  // namespace sideband::oob
