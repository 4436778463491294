#pragma once

#include <sideband/io/file.hpp>

#include "tree_protocol.hpp"

namespace sideband::launch {

/// What a new daemon is told on its standard input, which no other user can see.
struct bootstrap {
    int number = 0;
    contact parent;
    tree_rules rules;
    buffer secret_material;
};

/// A line of text that any version can read, and then the rest.
task<> write_bootstrap(io::file to, bootstrap orders);

/// It blocks, since a daemon's loop is made with the settings that come in this. Throws
/// `version_mismatch`, or `invalid_argument` if that is not what comes.
bootstrap read_bootstrap(io::backend& backend, int descriptor);

}  // namespace sideband::launch
