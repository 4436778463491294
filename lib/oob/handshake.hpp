#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <sideband/core/task.hpp>
#include <sideband/io/socket.hpp>
#include <sideband/oob/secret.hpp>

#include "cipher.hpp"

namespace sideband::oob {

inline constexpr std::uint32_t protocol_version = 1;

/// What the accepting side thinks of a connection.
enum class answer : std::uint16_t {
    proceed,
    wrong_process,  ///< It is not who the dialler wants.
    superseded,     ///< The other connection between the two wins.
    leaving,        ///< It is closing, and takes no new peers.
    disowned,       ///< It has lost the dialler, or knows another process by that name.
};

/// The content of each of the four notes: hello, challenge, proof and verdict.
struct note {
    name from;
    name to;
    std::uint64_t incarnation = 0;  ///< Tells a process from an earlier one of the same name.
    std::uint64_t generation = 0;   ///< How many connections the two have had.
    oob::answer answer = answer::proceed;
};

/// What one side knows of the way that a connection takes.
enum class passage : std::uint8_t {
    unix_socket,
    trusted,  ///< Loopback, or a network that the user has declared safe.
    exposed,
};

/// One side of the exchange that opens a connection. Each note carries a fresh nonce, and is signed
/// together with the signature of the note before. So each side answers a challenge from the
/// other, and no note can be replayed, reflected or reordered.
class handshake {
public:
    handshake(io::backend& backend, const secret& key, io::socket socket,
              passage way = passage::trusted) noexcept
        : backend_(&backend),
          key_(&key),
          socket_(std::move(socket)),
          way_(way),
          is_exposed_(way == passage::exposed) {}

    task<> send(note content);

    /// Fails with `protocol_violation` or `version_mismatch` as soon as the first twelve bytes show
    /// it, or with `wrong_secret`.
    task<note> receive();

    /// Sends a note, and gives the one that answers it.
    task<note> ask(note content);

    /// Sends an unsigned note, from which the other side can tell why it was not understood.
    task<> rebuff();

    io::socket& socket() noexcept { return socket_; }
    [[nodiscard]] const secret::signature& last_signature() const noexcept { return last_; }
    [[nodiscard]] passage way() const noexcept { return way_; }

    /// After the last note: the connection's ciphers, if either side has called it exposed.
    [[nodiscard]] std::optional<cipher_pair> ciphers() const;

private:
    io::backend* backend_;
    const secret* key_;
    io::socket socket_;
    secret::signature last_{};
    passage way_;
    bool is_exposed_;
    bool spoke_last_ = false;
};

}  // namespace sideband::oob
