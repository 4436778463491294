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

inline constexpr name head_name{runtime_job, 0};

/// The directory through which a launcher's ranks and tools reach it. It holds a socket and the
/// secret, and only its owner can enter it.
struct session {
    std::string directory;
    int process_id = 0;

    /// Makes one, with a new secret. The caller removes it.
    static session create(io::loop& loop);

    /// The one that launched this process or an ancestor, and the job that it is in, if any did.
    static std::optional<std::pair<session, job_id>> enclosing(io::loop& loop);

    /// Those of this user whose launchers still exist, by process id.
    static std::vector<session> list(io::loop& loop);

    [[nodiscard]] contact head() const;
    [[nodiscard]] secret read_secret(io::loop& loop) const;
};

}  // namespace sideband::launch
