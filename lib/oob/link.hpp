#pragma once

#include <cstdint>

#include <sideband/io/loop.hpp>
#include <sideband/io/socket.hpp>
#include <sideband/oob/decoder.hpp>
#include <sideband/oob/outbox.hpp>

namespace sideband::oob {

/// Moves bytes between one socket and a peer's outbox and decoder.
class link final : io::watch {
public:
    /// `carrier` is scheduled when there is cause to call `write` again.
    link(io::loop& loop, io::socket socket, outbox& out, decoder& in, runnable& carrier) noexcept
        : watch(socket.number(), io::interest::write),
          loop_(&loop),
          socket_(std::move(socket)),
          out_(&out),
          in_(&in),
          carrier_(&carrier) {}

    link(link&&) = delete;
    ~link() { stop_watching(); }

    /// Writes until the outbox is empty or the socket is full. A socket that fails is left to the
    /// reader, which must first drain what did arrive.
    void write() noexcept {
        if (!watching()) attempt();
    }

    /// Reads once, and acts on it. Throws `protocol_violation`.
    io::status read();

    [[nodiscard]] io::socket& socket() noexcept { return socket_; }
    [[nodiscard]] std::uint64_t bytes_read() const noexcept { return bytes_read_; }

    /// Whether nothing more will be written unless the outbox gets more.
    [[nodiscard]] bool is_drained() const noexcept {
        return broken_ || !out_->stream().has_output();
    }

private:
    void attempt() noexcept override;

    io::loop* loop_;
    io::socket socket_;
    outbox* out_;
    decoder* in_;
    runnable* carrier_;
    std::uint64_t bytes_read_ = 0;
    bool broken_ = false;
};

}  // namespace sideband::oob
