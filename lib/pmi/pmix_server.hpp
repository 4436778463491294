#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <sideband/io/address.hpp>

#include "head_client.hpp"

namespace sideband::pmi {

/// Open MPI 5 takes what follows the `@` for the job's number within its launch.
inline std::string namespace_of(std::string_view stem, job_id job) {
    return std::string(stem) + '@' + std::to_string(job);
}

/// A daemon's use of the OpenPMIx server library.
class pmix_server {
public:
    pmix_server(pmix_server&&) = delete;
    virtual ~pmix_server() = default;

    /// Starts the library and tells it of the job, unless that has been done. Gives its address.
    virtual task<io::address> admit(job_id job) = 0;

    /// What a rank on this host has committed, once it has.
    virtual task<std::string> data_of(name rank) = 0;

protected:
    pmix_server() = default;
};

/// Jobs get their files under `directory`. Throws `not_supported` in a build without PMIx.
std::unique_ptr<pmix_server> make_pmix_server(head_client& head, std::string namespace_stem,
                                              std::string directory);

}  // namespace sideband::pmi
