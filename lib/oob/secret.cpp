#include <fmt/core.h>
#include <sodium.h>

#include <sideband/core/error.hpp>
#include <sideband/oob/secret.hpp>

namespace sideband {
namespace {

void start_sodium() {
    if (::sodium_init() < 0) throw error(errc::not_supported, "libsodium could not start");
}

const unsigned char* raw(bytes_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

secret secret::generate() {
    start_sodium();
    std::array<std::byte, size> material;
    ::randombytes_buf(material.data(), material.size());
    const secret made(material);
    ::sodium_memzero(material.data(), material.size());
    return made;
}

secret::secret(bytes_view material) {
    if (material.size() < shortest_material) {
        throw error(errc::invalid_argument, fmt::format("a secret needs {} bytes at least, not {}",
                                                        shortest_material, material.size()));
    }
    start_sodium();
    ::crypto_generichash(key_.data(), size, raw(material), material.size(), nullptr, 0);
}

secret::~secret() { ::sodium_memzero(key_.data(), size); }

secret::signature secret::sign(bytes_view data) const noexcept {
    signature made;
    ::crypto_generichash(reinterpret_cast<unsigned char*>(made.data()), size, raw(data),
                         data.size(), key_.data(), size);
    return made;
}

bool secret::verify(bytes_view data, const signature& claimed) const noexcept {
    return ::sodium_memcmp(sign(data).data(), claimed.data(), size) == 0;
}

}  // namespace sideband
