#include <algorithm>
#include <utility>

#include <sideband/registry/group.hpp>

namespace sideband {

group::group(std::vector<int> ranks) : ranks_(std::move(ranks)), is_subset_(true) {
    std::ranges::sort(ranks_);
    ranks_.erase(std::unique(ranks_.begin(), ranks_.end()), ranks_.end());
}

bool group::contains(int rank) const noexcept {
    return !is_subset_ || std::ranges::binary_search(ranks_, rank);
}

bool group::operator==(const group& other) const = default;
std::strong_ordering group::operator<=>(const group& other) const = default;

}  // namespace sideband
