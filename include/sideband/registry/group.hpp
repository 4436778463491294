#pragma once

#include <compare>
#include <concepts>
#include <tuple>
#include <vector>

namespace sideband {

/// Some ranks of the caller's job, for a collective. Order and repeats do not matter.
class group {
public:
    /// The whole job.
    group() = default;

    explicit group(std::vector<int> ranks);

    template <std::same_as<int>... More>
    explicit group(int first, More... more) : group(std::vector<int>{first, more...}) {}

    [[nodiscard]] bool is_subset() const noexcept { return is_subset_; }

    /// Sorted; empty for the whole job.
    [[nodiscard]] const std::vector<int>& ranks() const noexcept { return ranks_; }

    [[nodiscard]] bool contains(int rank) const noexcept;

    bool operator==(const group& other) const;
    std::strong_ordering operator<=>(const group& other) const;

    template <class = void>
    auto fields() {
        return std::tie(ranks_, is_subset_);
    }

private:
    std::vector<int> ranks_;
    bool is_subset_ = false;
};

}  // namespace sideband
