#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Which hosts a job has, and which ranks go to each. Nothing here does I/O. Bad input throws
// `invalid_argument`, or `limit_exceeded`, saying where it is and what is wrong.

namespace sideband {

inline constexpr int max_hosts = 1 << 16;

/// A parsed name or user never begins with `-`, and holds nothing that a shell would interpret.
struct host_entry {
    std::string name;   ///< An IPv6 literal has no brackets.
    std::string user;   ///< If empty, the agent's default.
    int port = 0;       ///< The agent's port; if 0, its default.
    int slots = 0;      ///< If 0, not given: the launcher fills in the host's CPU count.
    int max_slots = 0;  ///< The most ranks that it may be given; if 0, any number.

    bool operator==(const host_entry&) const = default;
};

/// Reads `a:4,me@b,n[01-16]:2,[fd00::1]:8`. A host has one slot unless it says otherwise, and `:*`
/// leaves the count to the host. Each host is given once, where first named, with all its slots.
std::vector<host_entry> parse_host_list(std::string_view text);

/// Reads a file in Open MPI's grammar or Hydra's. `file_name` is for errors.
std::vector<host_entry> parse_hostfile(std::string_view text, std::string_view file_name);

/// The hosts that Slurm or PBS has granted, going by `NAME=VALUE` strings; none outside an
/// allocation. `read_file` is called only for PBS.
std::vector<host_entry> allocation_from(
    std::span<const std::string> environment,
    const std::function<std::string(const std::string& path)>& read_file);

enum class mapping : std::uint8_t {
    slot,    ///< Fill each host before the next.
    node,    ///< Deal ranks to the hosts in turn.
    rounds,  ///< Give each host its slots in turn, and go round again if there are more ranks.
};

/// The size of a job with one rank for each slot. `per_host` is as for `map_ranks`.
int count_slots(std::span<const host_entry> hosts, int per_host = 0);

/// Gives each rank's index in `hosts`. Ranks beyond the slots are spread evenly, within
/// `max_slots`. Unless 0, `per_host` is every host's slots and, except in `rounds`, its most. Slots
/// of 0 count as 1.
std::vector<int> map_ranks(std::span<const host_entry> hosts, int size, mapping order,
                           int per_host = 0);

}  // namespace sideband
