#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include <sideband/core/buffer.hpp>

namespace sideband {

/// The key that endpoints prove to each other. It wipes itself, and has no default.
class secret {
public:
    static constexpr std::size_t size = 32;
    static constexpr std::size_t shortest_material = 16;

    /// A new random one, which only this process has. To share one, derive it from bytes.
    static secret generate();

    /// Derives the key from `material`, which should be random, such as the contents of a private
    /// file. Throws `invalid_argument` if it is shorter than 16 bytes.
    explicit secret(bytes_view material);
    explicit secret(std::string_view material) : secret(to_bytes(material)) {}

    secret(const secret&) = default;
    secret& operator=(const secret&) = default;
    ~secret();

    /// A code for `data` that only a holder of the key can make.
    using signature = std::array<std::byte, size>;
    [[nodiscard]] signature sign(bytes_view data) const noexcept;
    [[nodiscard]] bool verify(bytes_view data, const signature& claimed) const noexcept;

private:
    std::array<unsigned char, size> key_{};
};

}  // namespace sideband
