#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/oob/peer.hpp>

#include "connection_limit.hpp"
#include "handshake.hpp"
#include "link.hpp"

namespace sideband::oob {

class switchboard;

/// The session with another process. It outlasts connections: one is dialled when there is
/// something to send, may be *parked* to save descriptors, and is then dialled again unseen.
///
/// remote_peer.cpp has the life of a connection, and remote_peer_dial.cpp how one comes to be.
class remote_peer final : public peer, connection_limit::seat, decoder::listener {
public:
    remote_peer(switchboard& board, name id);
    ~remote_peer() override;

    [[nodiscard]] const std::vector<io::address>& addresses() const noexcept { return addresses_; }
    void set_addresses(std::vector<io::address> given) noexcept { addresses_ = std::move(given); }

    /// What to tell this peer, which has dialled us; or nothing, until its old connection is gone.
    [[nodiscard]] std::optional<answer> judge(const note& proof) const noexcept;

    /// Takes over a connection that `judge` approved, in place of any dial of our own.
    void adopt(handshake exchange, const note& proof);

    /// The directory says that it has gone.
    void notice_departure(std::string_view how);

    /// Says goodbye once every message has been committed.
    void leave() noexcept;

    /// Bytes of committed messages that the transport does not have yet.
    [[nodiscard]] std::size_t unwritten_bytes() const noexcept;

    /// Bytes of all messages that have not reached the peer's host.
    [[nodiscard]] std::size_t undelivered_bytes() noexcept;

    /// Whether closing the connection now would lose no message.
    [[nodiscard]] bool is_settled() noexcept {
        return !out_.has_uncommitted() && undelivered_bytes() == 0;
    }

    [[nodiscard]] bool is_connected() const noexcept { return link_ != nullptr; }
    [[nodiscard]] bool is_answering() const noexcept { return link_ && link_->is_answering(); }
    [[nodiscard]] bool has_session() const noexcept { return generation_ != 0; }

    void transmit() noexcept override;

private:
    enum class phase : std::uint8_t {
        idle,
        dialling,
        proved,    ///< Dialling, and the peer may already have taken the connection.
        adopting,  ///< The verdict is on its way out.
        linked,
        lost,
    };

    // remote_peer.cpp
    void begin_link(std::uint64_t incarnation);
    task<> carry(handshake opened);
    void end_link();
    task<> watch_while_parked();
    task<> lose_when_silent();
    void seal(frame_kind last);
    void open_outbox();
    void lose(std::string_view how, bool cleanly = false);
    void lose(const error& cause, bool cleanly);
    void evict() override;
    void on_greeting(bytes_view greeting) override;
    void on_last_frame(frame_kind kind) override;

    // remote_peer_dial.cpp
    void seated() override;
    task<> call();
    task<handshake> dial();
    task<handshake> dial_once();
    task<> answer_call(handshake exchange);
    [[nodiscard]] error refusal(answer given) const;
    void give_up(const error& cause);

    switchboard* board_;
    std::vector<io::address> addresses_;
    std::uint64_t incarnation_ = 0;
    std::uint64_t generation_ = 0;
    phase phase_ = phase::idle;
    bool greeted_ = false;  ///< By the peer.
    bool leaving_ = false;
    std::optional<frame_kind> our_last_;  ///< Of this connection, as is theirs.
    std::optional<frame_kind> their_last_;
    std::optional<std::string> reported_end_;  ///< The directory's word on how it went.
    decoder decoder_;
    std::unique_ptr<link> link_;
    std::uint64_t link_began_at_ = 0;  ///< In the stream.
    scope tasks_;
};

}  // namespace sideband::oob
