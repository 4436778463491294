#pragma once

#include <string>

#include <sideband/io/loop.hpp>

namespace sideband::command {

struct snapshots_options {
    std::string directory;
    bool as_json = false;
    bool is_quick = false;  ///< Checks the manifests and the files' sizes, and reads no data.
};

/// Gives status 0 if there are snapshots, and all are whole.
task<int> list_snapshots(io::loop& loop, snapshots_options chosen);

}  // namespace sideband::command
