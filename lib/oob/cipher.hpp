#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <sideband/core/buffer.hpp>
#include <sideband/oob/secret.hpp>

namespace sideband::oob {

/// One direction of an encrypted connection. It does no I/O.
///
/// A *record* is a length, that many encrypted bytes and their authenticator. The key belongs to
/// this direction of this connection, and the nonce is the count of earlier records. So a record
/// that is changed, dropped, repeated, reflected or taken from another connection does not open.
///
/// It is XSalsa20-Poly1305, the fastest that libsodium 1.0.18 has for every processor.
class cipher {
public:
    /// libsodium takes the first 32 bytes apart, and the rest fastest in blocks of 512.
    static constexpr std::size_t longest_text = 32 + (63 * 512);
    static constexpr std::size_t length_size = 4;
    static constexpr std::size_t overhead = length_size + 16;

    explicit cipher(const secret::signature& key) noexcept : key_(key) {}
    cipher(cipher&&) noexcept = default;
    ~cipher();

    /// Writes a record of `overhead` more bytes than `text`, and gives its end.
    std::byte* seal(bytes_view text, std::byte* to) noexcept;

    /// Decrypts the first record of `input` in place, takes it off, and gives its text; or nothing
    /// if it is not all there. Throws `protocol_violation` if it is not the one that was sealed.
    bytes_view open(writable_bytes& input);

private:
    using nonce = std::array<unsigned char, 24>;

    nonce next_nonce() noexcept;

    secret::signature key_;
    std::uint64_t records_ = 0;
};

struct cipher_pair {
    cipher out;
    cipher in;
};

}  // namespace sideband::oob
