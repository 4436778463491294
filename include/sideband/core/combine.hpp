#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <sideband/core/scope.hpp>

namespace sideband {
namespace detail {

template <class Work>
using slot_for = std::optional<value_or_unit<value_of<Work>>>;

template <class... Works, std::size_t... Index>
task<std::tuple<value_or_unit<value_of<Works>>...>> run_all(
    std::index_sequence<Index...> /*unused*/, Works... works) {
    fiber* const self = co_await this_fiber();
    std::tuple<slot_for<Works>...> slots;
    scope children(*self);
    (children.spawn(store(works, std::get<Index>(slots))), ...);
    co_await children.join();
    co_return std::tuple<value_or_unit<value_of<Works>>...>(stored(std::get<Index>(slots))...);
}

template <class Vector, class Value = value_of<value_of<Vector>>>
task<std::conditional_t<std::is_void_v<Value>, void, std::vector<value_or_unit<Value>>>> run_each(
    Vector works) {
    fiber* const self = co_await this_fiber();
    std::vector<slot_for<value_of<Vector>>> slots(works.size());
    scope children(*self);
    for (std::size_t i = 0; i < works.size(); ++i) children.spawn(store(works[i], slots[i]));
    co_await children.join();
    if constexpr (!std::is_void_v<Value>) {
        std::vector<Value> values;
        values.reserve(slots.size());
        for (auto& slot : slots) values.push_back(stored(slot));
        co_return values;
    }
}

/// How a race stands: whether any contender has succeeded, and the first failure.
struct race_record {
    bool succeeded = false;
    std::optional<error> first_failure;
};

template <class Work>
task<> contend(std::remove_reference_t<Work>& what, std::optional<result<value_of<Work>>>& slot,
               race_record& record, scope& contenders) {
    const auto& outcome = slot.emplace(co_await as_result(std::forward<Work>(what)));
    record.succeeded = record.succeeded || outcome.has_value();
    if (!outcome && !record.first_failure) record.first_failure = outcome.error();
    contenders.cancel();
}

template <class... Works, std::size_t... Index>
task<std::tuple<result<value_of<Works>>...>> run_race(std::index_sequence<Index...> /*unused*/,
                                                      Works... works) {
    fiber* const self = co_await this_fiber();
    std::tuple<std::optional<result<value_of<Works>>>...> slots;
    race_record record;
    scope contenders(*self);
    (contenders.spawn(contend<Works>(works, std::get<Index>(slots), record, contenders)), ...);
    co_await contenders.join();
    if (!record.succeeded) throw stored(record.first_failure);
    co_return std::tuple<result<value_of<Works>>...>(stored(std::get<Index>(slots))...);
}

}  // namespace detail

/// Runs all side by side and gives a tuple of their values. The first failure cancels the rest and
/// is thrown once they have ended; wrap each in `as_result` to keep every outcome instead.
template <work... Works>
auto when_all(Works&&... works) {
    return detail::run_all<Works...>(std::index_sequence_for<Works...>(),
                                     std::forward<Works>(works)...);
}

/// The same for a vector of tasks or requests. Gives a vector of values, unless they are void.
template <work Work>
auto when_all(std::vector<Work>& works) {
    return detail::run_each<std::vector<Work>&>(works);
}

/// The same, and it keeps the vector.
template <work Work>
auto when_all(std::vector<Work>&& works) {
    return detail::run_each<std::vector<Work>>(std::move(works));
}

/// Runs all side by side until one ends, cancels the rest and waits for them. Gives a `result` for
/// each, since several may have succeeded; the losers' say `cancelled`. If none succeeded, the
/// first failure is thrown.
template <work... Works>
auto race(Works&&... works) {
    return detail::run_race<Works...>(std::index_sequence_for<Works...>(),
                                      std::forward<Works>(works)...);
}

}  // namespace sideband
