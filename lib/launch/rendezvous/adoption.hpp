#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <sideband/io/loop.hpp>
#include <sideband/launch/rendezvous.hpp>

#include "../admission.hpp"
#include "../adopting_head.hpp"
#include "foreign_rank.hpp"

// Processes that another launcher started become a job in two steps. Each tells rank 0 which host
// it is on; rank 0 then starts a head on a thread, and invites them to it.

namespace sideband::launch {

/// Equal for processes that can reach each other by loopback.
using host_mark = std::uint64_t;
host_mark own_host_mark(io::loop& loop);

using key_seed = std::array<std::uint8_t, secret::size>;
key_seed random_seed(io::loop& loop) noexcept;

/// A key for one use, which takes `seed` to know, and `base` too if there is one.
secret derive_key(const std::optional<secret>& base, const key_seed& seed);

/// What the setting `secret_file` names, if it is set.
std::optional<secret> read_secret_file(io::loop& loop);

struct invitation {
    key_seed seed{};
    contact head;
    duration silence_limit{};
};

/// `neighbours` counts the ranks of this host, this one too.
admission accept_invitation(io::loop& loop, int rank, int size, int neighbours,
                            const std::optional<secret>& base, const invitation& given);

/// Starts the head of ranks that are on `hosts`, and fills in `made` for them.
std::unique_ptr<io::background_loop> start_head(io::loop& loop, std::span<const host_mark> hosts,
                                                const std::optional<secret>& base,
                                                invitation& made);

/// Meets the other ranks where the setting `rendezvous` says. Fails with `timed_out`, naming who is
/// missing, or with `peer_lost` if one goes meanwhile.
task<admission> seek_admission(io::loop& loop, foreign_rank self);

/// Meets them by the application's function, whose exceptions pass through.
admission seek_admission(io::loop& loop, const rendezvous& way);

}  // namespace sideband::launch
