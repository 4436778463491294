#pragma once

#include <cstdint>
#include <random>

#include <sideband/core/buffer.hpp>
#include <sideband/core/time.hpp>

namespace sideband::io::simulated {

/// The standard's distributions differ between libraries, so these use the generator directly.
class chance {
public:
    explicit chance(std::uint64_t seed) : random_(seed) {}

    std::uint64_t below(std::uint64_t limit) noexcept { return random_() % limit; }

    duration up_to(duration most) noexcept {
        return duration(below(static_cast<std::uint64_t>(most.count()) + 1));
    }

    bool happens(double likelihood) noexcept {
        return static_cast<double>(random_() >> 11U) < likelihood * 0x1p53;
    }

    void fill(writable_bytes bytes) noexcept {
        for (std::byte& each : bytes) each = static_cast<std::byte>(random_());
    }

private:
    std::mt19937_64 random_;
};

}  // namespace sideband::io::simulated
