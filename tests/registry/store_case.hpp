#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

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

}  // namespace store_case
