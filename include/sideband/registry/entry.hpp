#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <sideband/core/name.hpp>
#include <sideband/registry/value.hpp>

namespace sideband::registry {

/// Past these, a request fails with `limit_exceeded`.
inline constexpr std::size_t max_word_size = 4096;  ///< Of a segment, token, key or trigger.
inline constexpr std::size_t max_tokens = 64;
inline constexpr std::size_t max_value_size = std::size_t{64} << 20U;
inline constexpr std::size_t max_batch_size = std::size_t{1} << 20U;

/// The set of words that identifies a container. Order and repeats do not matter.
class tokens {
public:
    tokens() = default;

    explicit tokens(std::vector<std::string> words);

    template <std::convertible_to<std::string_view>... Words>
        requires(sizeof...(Words) > 0)
    explicit(false) tokens(const Words&... words)
        : tokens(std::vector<std::string>{std::string(std::string_view(words))...}) {}

    /// Sorted.
    [[nodiscard]] const std::vector<std::string>& words() const noexcept { return words_; }

    bool operator==(const tokens& other) const;
    std::strong_ordering operator<=>(const tokens& other) const;

    template <class = void>
    auto fields() {
        return std::tie(words_);
    }

private:
    std::vector<std::string> words_;
};

/// Such as "{a, b}".
std::string to_string(const tokens& container);

/// Selects containers by their tokens, and in them all entries or those with certain keys.
class query {
public:
    enum class match : std::uint8_t { all, any, exactly };

    /// Every entry of the segment.
    query() = default;

    /// The containers that have every one of these tokens.
    static query all_of(tokens wanted);

    /// Those that have at least one.
    static query any_of(tokens wanted);

    /// The one that has these and no others.
    static query exactly(tokens wanted);

    /// The same, for only these keys. With none, it selects nothing.
    template <class... Keys>
    [[nodiscard]] query keys(Keys&&... only) const {
        return with_keys(tokens(std::forward<Keys>(only)...));
    }

    [[nodiscard]] match how() const noexcept { return how_; }
    [[nodiscard]] const tokens& wanted() const noexcept { return wanted_; }

    /// Sorted; empty for all.
    [[nodiscard]] const std::vector<std::string>& key_list() const noexcept {
        return keys_.words();
    }

    [[nodiscard]] bool selects(const tokens& container) const noexcept;

    friend bool operator==(const query&, const query&) = default;

    template <class = void>
    auto fields() {
        return std::tie(how_, wanted_, keys_);
    }

private:
    query(match how, tokens wanted, tokens only) noexcept;
    [[nodiscard]] query with_keys(tokens only) const;

    match how_ = match::all;
    tokens wanted_;
    tokens keys_;
};

/// A value, with where it is and who put it there.
struct entry {
    tokens container;
    std::string key;
    registry::value value;
    name owner;                 ///< Who last changed it.
    std::uint64_t version = 0;  ///< Rises with each change in the registry.

    friend bool operator==(const entry&, const entry&) = default;
};

/// A change to an entry. An erased one has its last value, and its eraser as owner.
struct event {
    enum class kind : std::uint8_t { existing, added, changed, erased };

    kind what = kind::added;
    registry::entry entry;

    friend bool operator==(const event&, const event&) = default;
};

std::string to_string(event::kind what);

}  // namespace sideband::registry
