#pragma once

#include <string>

#include <sideband/io/address.hpp>

#include "../protocol.hpp"

namespace sideband::pmi::openpmix {

/// The daemon that a job is described to.
struct viewpoint {
    int daemon = 0;
    std::string host;
    std::string directory;  ///< For the files of the job's ranks here.
};

/// Tells the running server of a job and of its ranks here, if any, and gives the address that they
/// are to call. Both of these block.
io::address register_job(const std::string& job_namespace, const job_layout& layout,
                         const viewpoint& here);

/// The server also removes the files that the job's ranks asked it to.
void deregister_job(const std::string& job_namespace);

}  // namespace sideband::pmi::openpmix
