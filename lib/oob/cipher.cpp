#include "cipher.hpp"

#include <sodium.h>

#include <sideband/core/endian.hpp>
#include <sideband/core/error.hpp>

namespace sideband::oob {
namespace {

static_assert(secret::size == crypto_secretbox_KEYBYTES);
static_assert(cipher::overhead == cipher::length_size + crypto_secretbox_MACBYTES);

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
    static_assert(sizeof(nonce) == crypto_secretbox_NONCEBYTES);
    nonce made{};
    detail::store_little(reinterpret_cast<std::byte*>(made.data()), records_++);
    return made;
}

std::byte* cipher::seal(bytes_view text, std::byte* to) noexcept {
    std::byte* const body = detail::store_little(to, static_cast<std::uint32_t>(text.size()));
    ::crypto_secretbox_detached(octets(body), octets(body + text.size()), octets(text.data()),
                                text.size(), next_nonce().data(), octets(key_.data()));
    return to + overhead + text.size();
}

bytes_view cipher::open(writable_bytes& input) {
    if (input.size() < length_size) return {};
    const std::size_t length = detail::load_little<std::uint32_t>(input.data());
    if (length == 0 || length > longest_text) throw tampering();
    if (input.size() < overhead + length) return {};
    std::byte* const body = input.data() + length_size;
    if (::crypto_secretbox_open_detached(octets(body), octets(body), octets(body + length), length,
                                         next_nonce().data(), octets(key_.data())) != 0) {
        throw tampering();
    }
    input = input.subspan(overhead + length);
    return {body, length};
}

}  // namespace sideband::oob
