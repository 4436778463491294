#include <sideband/oob/budget.hpp>

namespace sideband::oob {

budget::budget(std::size_t limit) noexcept : limit_(limit) {}

budget::~budget() = default;

std::size_t budget::held_by(topic subject) const noexcept {
    const auto found = by_topic_.find(subject);
    return found == by_topic_.end() ? 0 : found->second;
}

void budget::book(topic subject, std::size_t cost) { by_topic_[subject] += cost; }

void budget::unbook(topic subject, std::size_t cost) noexcept {
    const auto found = by_topic_.find(subject);
    found->second -= cost;
    if (found->second == 0) by_topic_.erase(found);
}

}  // namespace sideband::oob
