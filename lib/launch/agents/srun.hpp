#pragma once

#include <string>
#include <vector>

#include "../tree_protocol.hpp"

namespace sideband::launch {

/// Steps must overlap, since one may start another and ranks may want their own.
inline std::vector<std::string> srun_command(const tree_rules& rules, const host_entry& host) {
    return {"srun",
            "--nodes=1",
            "--ntasks=1",
            "--nodelist=" + host.name,
            "--overlap",
            "--whole",
            "--cpu-bind=none",
            "--mpi=none",
            "--quiet",
            "--export=ALL",
            "--",
            rules.daemon_program,
            "daemon"};
}

}  // namespace sideband::launch
