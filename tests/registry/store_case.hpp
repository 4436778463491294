#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "registry/store.hpp"
#include "support/expect.hpp"

/// What the tests of the store, its tables and its service share.
namespace store_case {

using namespace sb::registry;
using sb::errc;
using test::throws;
using verb = operation::kind;

constexpr sb::name writer{1, 0};
constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();
constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t smallest = std::numeric_limits<std::int64_t>::min();

struct recorder final : store::observer {
    void on_event(const event& change, bool /*is_first*/) override { events.push_back(change); }
    void on_refused(const sb::error& cause) override { refusal = cause; }
    void on_fired(std::uint64_t times) override { fired = times; }
    void on_dropped() override { is_dropped = true; }

    std::vector<event> events;
    std::uint64_t fired = 0;
    std::optional<sb::error> refusal;
    bool is_dropped = false;
};

}  // namespace store_case
