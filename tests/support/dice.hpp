#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>

#include <sideband/core/time.hpp>

namespace test {

/// Seeded choices that come out the same with every standard library.
class dice {
public:
    explicit dice(std::uint64_t seed) : random_(seed) {}

    std::size_t below(std::size_t limit) { return random_() % limit; }
    bool one_in(std::size_t times) { return below(times) == 0; }

    template <class T>
    T among(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }

    /// Below 2 to the power of `bits`, with each magnitude as likely as the next.
    std::size_t magnitude(std::size_t bits) { return below(std::size_t{1} << below(bits + 1)); }

    sideband::duration microseconds(std::size_t bits) {
        return std::chrono::microseconds(magnitude(bits));
    }

private:
    std::mt19937_64 random_;
};

}  // namespace test
