#include "cipher.hpp"

#include <sodium.h>

#include <sideband/core/endian.hpp>
#include <sideband/core/error.hpp>

namespace sideband::oob {
namespace {

static_assert(secret::size == crypto_aead_chacha20poly1305_ietf_KEYBYTES);
static_assert(cipher::overhead == cipher::length_size + crypto_aead_chacha20poly1305_ietf_ABYTES);

unsigned char* octets(std::byte* bytes) { return reinterpret_cast<unsigned char*>(bytes); }
const unsigned char* octets(const std::byte* bytes) {
    return reinterpret_cast<const unsigned char*>(bytes);
}

error tampering() {
    return {errc::protocol_violation,
            "what came from it was altered on the way, or is not its own"};
}

}  // namespace

cipher::~cipher() { ::sodium_memzero(key_.data(), key_.size()); }

cipher::nonce cipher::next_nonce() noexcept {
    nonce made{};
    detail::store_little(reinterpret_cast<std::byte*>(made.data()), records_++);
    return made;
}

std::byte* cipher::seal(bytes_view text, std::byte* to) noexcept {
    std::byte* const body = detail::store_little(to, static_cast<std::uint32_t>(text.size()));
    ::crypto_aead_chacha20poly1305_ietf_encrypt(octets(body), nullptr, octets(text.data()),
                                                text.size(), nullptr, 0, nullptr,
                                                next_nonce().data(), octets(key_.data()));
    return to + overhead + text.size();
}

bytes_view cipher::open(writable_bytes& input) {
    if (input.size() < length_size) return {};
    const std::size_t length = detail::load_little<std::uint32_t>(input.data());
    if (length == 0 || length > longest_text) throw tampering();
    if (input.size() < overhead + length) return {};
    const writable_bytes body = input.first(overhead + length).subspan(length_size);
    if (::crypto_aead_chacha20poly1305_ietf_decrypt(
            octets(body.data()), nullptr, nullptr, octets(body.data()), body.size(), nullptr, 0,
            next_nonce().data(), octets(key_.data())) != 0) {
        throw tampering();
    }
    input = input.subspan(overhead + length);
    return body.first(length);
}

}  // namespace sideband::oob
