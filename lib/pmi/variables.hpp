#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sideband/io/address.hpp>

#include "../launch/job_service.hpp"

/// The variables by which MPI libraries find their launcher.
namespace sideband::pmi {

/// The PMIx server's own namespace, in which it is rank 0.
inline constexpr auto server_namespace = "sideband";

/// Whether a `NAME=VALUE` ties a process to one job of one launcher, and so must not be inherited.
bool describes_a_launch(std::string_view entry) noexcept;

void set_job_variables(std::vector<std::string>& environment, const launch::job_share& share);

/// After those. `scratch` is a directory that no other daemon uses.
void set_pmix_variables(std::vector<std::string>& environment, const launch::job_share& share,
                        std::string_view job_namespace, const io::address& server,
                        std::string_view scratch, bool is_crowded);

/// After those, and in a copy.
void add_rank_variables(std::vector<std::string>& environment, int rank, int place);

}  // namespace sideband::pmi
