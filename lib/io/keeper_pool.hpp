#pragma once

#include <functional>
#include <memory>

#include <sideband/io/keeper.hpp>
#include <sideband/io/loop.hpp>

namespace sideband::io {

/// Several keepers as one, which is lost when any of them is. Each starts its children in turn, so
/// a large job starts sooner when there are more. `add` gives the first at once, and may be asked
/// for others while `may_grow` allows it for their number so far.
std::unique_ptr<keeper> make_keeper_pool(loop& on, std::function<std::unique_ptr<keeper>()> add,
                                         std::function<bool(std::size_t)> may_grow);

}  // namespace sideband::io
