#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sideband/core/error.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/oob/contact.hpp>
#include <sideband/oob/secret.hpp>

namespace sideband::launch {

constexpr name daemon_name(int number) noexcept { return {runtime_job, number}; }

/// The head is also the daemon of its own host.
inline constexpr name head_name = daemon_name(0);

/// The directory through which a host's ranks and tools reach their daemon. It holds a socket and
/// the secret, and only its owner can enter it.
struct session {
    std::string directory;
    int process_id = 0;
    int daemon_number = 0;

    /// Makes one, with a new secret unless `secret_material` is that of a head's. The caller
    /// removes it.
    /// \private
    static session create(io::loop& loop, int daemon_number = 0, bytes_view secret_material = {});

    /// The one in that directory.
    static session at(std::string directory);

    /// The one that launched this process or an ancestor, and the job that it is in, if any did.
    static std::optional<std::pair<session, job_id>> enclosing(io::loop& loop);

    /// Those of this user's heads that still exist, by process id.
    static std::vector<session> list(io::loop& loop);

    [[nodiscard]] contact daemon() const;
    [[nodiscard]] buffer read_secret_material(io::loop& loop) const;
    [[nodiscard]] secret read_secret(io::loop& loop) const;
};

}  // namespace sideband::launch
