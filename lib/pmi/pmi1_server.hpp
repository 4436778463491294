#pragma once

#include <optional>
#include <set>
#include <string>

#include <sideband/core/mutex.hpp>
#include <sideband/io/file.hpp>

#include "head_client.hpp"
#include "pmi1_wire.hpp"

namespace sideband::pmi {

/// Serves PMI-1 to one job's ranks on this host. Their store is a container in the job's segment of
/// the registry. It asks nothing of the head until a rank has asked something of it.
class pmi1_server {
public:
    pmi1_server(head_client& head, const launch::job_share& share, std::string store_name);
    pmi1_server(pmi1_server&&) = delete;

    /// Gives the rank's end of a new connection. A rank that breaks the protocol fails its job.
    io::descriptor connect(int rank);

private:
    task<> attend(int rank, io::file link);
    task<> converse(int rank, io::file& link);

    /// Each gives what follows "cmd=" in the reply, or nothing if there is to be none.
    task<std::string> answer(name rank, const pmi1_request& request);
    task<std::string> use_store(const pmi1_request& request);
    task<std::string> use_names(name rank, const pmi1_request& request);
    task<std::string> spawn(name rank, const pmi1_request& request);

    task<std::string> get(std::string key);
    task<> barrier(name rank);
    task<> fetch_layout();

    head_client* head_;
    job_id job_;
    int local_size_;
    std::string store_name_;
    std::optional<job_layout> layout_;
    std::optional<pmi1_pairs> copy_;  ///< Of the store, since the last barrier.
    mutex fetching_;
    std::set<int> bound_;  ///< Ranks that have entered a barrier, and not finalized since.
    int in_barrier_ = 0;
    std::uint64_t barriers_ = 0;
    condition released_;
    scope clients_;
};

}  // namespace sideband::pmi
