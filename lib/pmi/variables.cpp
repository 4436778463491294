#include "variables.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <sideband/io/keeper.hpp>

#include "../launch/environment.hpp"

namespace sideband::pmi {
namespace {

/// For a name that `describes_a_launch`, and so is not there yet.
void add_variable(std::vector<std::string>& environment, std::string_view variable, int value) {
    environment.push_back(std::string(variable) + '=' + std::to_string(value));
}

}  // namespace

bool describes_a_launch(std::string_view entry) noexcept {
    constexpr std::array<std::string_view, 22> beginnings{"MPI_LOCAL",
                                                          "OMPI_COMM_WORLD_",
                                                          "OMPI_MCA_ess",
                                                          "OMPI_MCA_orte_app_num=",
                                                          "OMPI_MCA_orte_ess_",
                                                          "OMPI_MCA_orte_hnp_uri=",
                                                          "OMPI_MCA_orte_launch=",
                                                          "OMPI_MCA_orte_local_daemon_uri=",
                                                          "OMPI_MCA_orte_jobfam_session_dir=",
                                                          "OMPI_MCA_orte_top_session_dir=",
                                                          "OMPI_PARENT_PORT=",
                                                          "PMI_",
                                                          "PMIX_BFROP_BUFFER_TYPE=",
                                                          "PMIX_DSTORE_",
                                                          "PMIX_GDS_MODULE=",
                                                          "PMIX_HOSTNAME=",
                                                          "PMIX_ID=",
                                                          "PMIX_NAMESPACE=",
                                                          "PMIX_RANK=",
                                                          "PMIX_SECURITY_MODE=",
                                                          "PMIX_SERVER_",
                                                          "PMIX_VERSION="};
    return std::ranges::any_of(beginnings,
                               [&](std::string_view each) { return entry.starts_with(each); });
}

void set_job_variables(std::vector<std::string>& environment, const launch::job_share& share) {
    std::erase_if(environment, describes_a_launch);
    add_variable(environment, "PMI_FD", io::channel_descriptor);
    for (const char* each : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE"})
        add_variable(environment, each, share.job_size);
    for (const char* each : {"MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"})
        add_variable(environment, each, share.local_size);
    // MPICH 5 refuses to choose when it is offered both protocols.
    launch::set_default(environment, "MPIR_CVAR_PMI_VERSION", "1");
}

void set_pmix_variables(std::vector<std::string>& environment, const launch::job_share& share,
                        std::string_view job_namespace, const io::address& server,
                        std::string_view scratch, bool is_crowded) {
    environment.push_back(fmt::format("PMIX_NAMESPACE={}", job_namespace));
    // A client takes the newest of these that it knows.
    const std::string uri = fmt::format("{}.0;tcp4://{}", server_namespace, server);
    for (const char* version : {"21", "3", "4", "41"})
        environment.push_back(fmt::format("PMIX_SERVER_URI{}={}", version, uri));
    environment.emplace_back("PMIX_SECURITY_MODE=native");
    // The only store that all versions share.
    environment.emplace_back("PMIX_GDS_MODULE=hash");
    // Open MPI 4 would otherwise ignore a launcher that it does not recognise.
    launch::set_default(environment, "OMPI_MCA_schizo", "ompi");
    if (is_crowded) launch::set_default(environment, "OMPI_MCA_mpi_yield_when_idle", "1");
    // It names its files there by host name and local rank.
    if (share.shares_machine)
        launch::set_variable(environment, "OMPI_MCA_btl_vader_backing_directory", scratch);
}

void add_rank_variables(std::vector<std::string>& environment, int rank, int place) {
    for (const char* each : {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"})
        add_variable(environment, each, rank);
    for (const char* each : {"MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"})
        add_variable(environment, each, place);
}

}  // namespace sideband::pmi
