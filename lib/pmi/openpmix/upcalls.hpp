#pragma once

#include "library.hpp"

namespace sideband::pmi::openpmix {

/// What the library calls, on its own thread. Each copies its arguments into a `posting`.
pmix_server_module_t upcall_table();

}  // namespace sideband::pmi::openpmix
