#pragma once

#include <string>

namespace sideband::pmi {

/// The version of the OpenPMIx library that serves Open MPI programs, which this loads. Throws
/// `not_supported`, saying why, if there is none. MPICH programs need no library.
std::string pmix_version();

}  // namespace sideband::pmi
