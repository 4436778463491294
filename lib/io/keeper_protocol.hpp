#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sys/resource.h>

#include <sideband/io/host.hpp>
#include <sideband/io/keeper.hpp>

#include "linux_rights.hpp"
#include "spawn.hpp"

/// The keeper is a forked process at the far end of a socket pair. Each order is a `order_heading`,
/// which carries any descriptors, and then a packed body. Back come raw `child_event`s.
namespace sideband::io {

enum class order : std::uint32_t {
    spawn,    ///< (child_id, child_spec)
    signal,   ///< (children, number)
    release,  ///< (children)
    disown,   ///< (child_id)
    quit,
};

/// In an event in place of a child: an order to signal has been carried out.
inline constexpr child_id signal_sent = ~child_id{0};

/// A child's three streams and then its channel, each -1 if it has none.
using child_descriptors = std::array<int, 4>;
using order_message = rights_message<std::tuple_size_v<child_descriptors>>;

struct order_heading {
    order what = order::quit;
    std::uint32_t size = 0;
    child_descriptors enclosed{-1, -1, -1, -1};  ///< As the sender numbers them.
};

struct keeper_setup {
    custody over = custody::descendants;
    std::string scratch_directory;
    std::optional<rlimit> open_files;
};

/// What the forked process does, until it exits.
[[noreturn]] void become_keeper(int from_owner, const keeper_setup& setup, brand mark) noexcept;

}  // namespace sideband::io
