#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include <sideband/registry/entry.hpp>

namespace sideband::registry {

/// \private
struct operation {
    enum class kind : std::uint8_t { get, erase, put, swap, add, subtract, multiply, divide };

    kind what = kind::get;
    query target;  ///< Exactly one container and key, except for get and erase.
    value operand;
    std::optional<value> expected;  ///< For swap; empty to expect no entry.
};

/// What one operation came to.
struct outcome {
    /// The entries that it found, erased or wrote. 0 for a swap that did not find what it expected.
    std::uint64_t count = 0;

    /// What a get found, what arithmetic made, or what such a swap found instead.
    std::vector<entry> entries;
};

/// Operations that travel together, and are applied in order, all or not at all. Each does what the
/// `segment` call of the same name does, but a condition that does not hold fails the whole batch,
/// with `conflict`.
class batch {
public:
    batch& get(query wanted);
    batch& erase(query unwanted);

    batch& put(tokens container, std::string_view key, value given);
    batch& put_if_absent(tokens container, std::string_view key, value given);
    batch& compare_and_swap(tokens container, std::string_view key, std::optional<value> expected,
                            value given);

    batch& add(tokens container, std::string_view key, value by);
    batch& subtract(tokens container, std::string_view key, value by);
    batch& multiply(tokens container, std::string_view key, value by);
    batch& divide(tokens container, std::string_view key, value by);

    /// \private
    [[nodiscard]] const std::vector<operation>& operations() const noexcept { return operations_; }

    template <class = void>
    auto fields() {
        return std::tie(operations_);
    }

private:
    batch& write(operation::kind what, tokens container, std::string_view key, value operand);

    std::vector<operation> operations_;
};

}  // namespace sideband::registry
