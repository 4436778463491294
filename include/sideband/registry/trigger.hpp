#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <sideband/registry/entry.hpp>

namespace sideband::registry {

/// An entry that holds an integer.
class counter {
public:
    counter() = default;
    counter(tokens in, std::string called) noexcept
        : container(std::move(in)), key(std::move(called)) {}

    friend bool operator==(const counter&, const counter&) = default;
    template <class = void>
    auto fields() {
        return std::tie(container, key);
    }

    tokens container;
    std::string key;
};

/// A condition on counters. It *fires* when the condition becomes true, or is true already when it
/// is defined. It is false while any of its counters is missing or is not an integer.
class trigger {
public:
    enum class test : std::uint8_t { at_least, at_most, equal };

    trigger() = default;

    /// The counter is `level` or more.
    static trigger at_least(counter watched, std::int64_t level);

    /// It is `level` or less.
    static trigger at_most(counter watched, std::int64_t level);

    /// All have the same value.
    static trigger equal(std::vector<counter> watched);

    template <std::same_as<counter>... More>
    static trigger equal(counter first, counter second, More... more) {
        return equal({std::move(first), std::move(second), std::move(more)...});
    }

    /// The same, but it fires each time that the condition becomes true, not only the first.
    [[nodiscard]] trigger repeating() const;

    friend bool operator==(const trigger&, const trigger&) = default;
    template <class = void>
    auto fields() {
        return std::tie(when, counters, level, repeats);
    }

    test when = test::at_least;
    std::vector<counter> counters;
    std::int64_t level = 0;
    bool repeats = false;

private:
    trigger(test how, std::vector<counter> watched, std::int64_t mark) noexcept;
};

}  // namespace sideband::registry
