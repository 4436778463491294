#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/invariant.hpp>
#include <sideband/core/unpack.hpp>

namespace sb = sideband;

namespace fuzz {

using texts = std::vector<std::string>;

struct target {
    std::string_view name;

    /// Aborts if a property fails. Gives whether the input was well formed, as each seed must be.
    bool (*run)(std::string_view input);

    texts (*seeds)();

    /// For the fuzzer to splice in.
    texts words;
};

target contacts_target();
target frames_target();
target handshake_target();
target hosts_target();
target manifests_target();
target pmi1_target();
target requests_target();
target unpack_target();

inline std::vector<target> all_targets() {
    return {contacts_target(),  frames_target(), handshake_target(), hosts_target(),
            manifests_target(), pmi1_target(),   requests_target(),  unpack_target()};
}

using sb::detail::invariant;

/// What `parse` gives, unless it throws our own error. Any other exception is a fault, and escapes.
template <class Parse>
auto unless_refused(Parse parse) -> std::optional<decltype(parse())> {
    try {
        return parse();
    } catch (const sb::error& refusal) {
        invariant(refusal.code() && *refusal.what() != '\0', "a refusal gives its reason");
        return std::nullopt;
    }
}

template <class... Values>
std::string packed(const Values&... values) {
    return std::string(sb::pack(values...).text());
}

/// Whether `bytes` hold a `T`. Packing it again may tidy them, but only the first time.
template <class T>
bool round_trips(std::string_view bytes) {
    const auto repack = [](std::string_view from) {
        return packed(sb::unpack<T>(sb::to_bytes(from)));
    };
    const std::optional<std::string> tidy = unless_refused([&] { return repack(bytes); });
    if (!tidy) return false;
    invariant(tidy->size() <= bytes.size(), "a value is no larger than its bytes");
    invariant(repack(*tidy) == *tidy, "what was packed unpacks as it was");
    return true;
}

/// Reads choices off the front of an input, which goes on with zeros.
class script {
public:
    explicit script(std::string_view input) noexcept : rest_(input) {}

    [[nodiscard]] std::string_view rest() const noexcept { return rest_; }

    std::string_view take(std::size_t most) noexcept {
        const std::string_view taken = rest_.substr(0, most);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    template <class Number = std::uint8_t>
    Number number() noexcept {
        std::array<std::byte, sizeof(Number)> bytes{};
        std::ranges::copy(sb::to_bytes(take(sizeof(Number))), bytes.begin());
        return sb::detail::load_little<Number>(bytes.data());
    }

private:
    std::string_view rest_;
};

/// What `script::number` reads back.
template <class Number = std::uint8_t>
std::string choice(auto value) {
    std::array<std::byte, sizeof(Number)> bytes{};
    sb::detail::store_little(bytes.data(), static_cast<Number>(value));
    return std::string(sb::to_text(bytes));
}

}  // namespace fuzz
