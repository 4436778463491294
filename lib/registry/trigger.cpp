#include <sideband/registry/trigger.hpp>

namespace sideband::registry {

trigger::trigger(test how, std::vector<counter> watched, std::int64_t mark) noexcept
    : when(how), counters(std::move(watched)), level(mark) {}

trigger trigger::at_least(counter watched, std::int64_t level) {
    return {test::at_least, {std::move(watched)}, level};
}

trigger trigger::at_most(counter watched, std::int64_t level) {
    return {test::at_most, {std::move(watched)}, level};
}

trigger trigger::equal(std::vector<counter> watched) {
    return {test::equal, std::move(watched), 0};
}

trigger trigger::repeating() const {
    trigger again = *this;
    again.repeats = true;
    return again;
}

}  // namespace sideband::registry
