#pragma once

#include <functional>
#include <list>
#include <string>

#include <sideband/core/scope.hpp>
#include <sideband/io/socket.hpp>

#include "../io/caller_shedder.hpp"

namespace sideband::pmi {

/// Stands where a job's ranks expect their PMIx server, so that the real one need not exist until
/// one of them calls. Nothing else tells that a script, or Python, is going to load an MPI library.
///
/// It relays each caller whose first bytes hold the job's namespace, which only its ranks know.
/// Of those that have yet to show it, the oldest make way once there are many more than the ranks.
class pmix_gate {
public:
    /// Gives the address of the real server, once that is ready for the job.
    using opener = std::function<task<io::address>()>;

    /// Throws if it cannot listen on loopback.
    pmix_gate(io::loop& loop, std::string job_namespace, int ranks, opener open);
    pmix_gate(pmix_gate&&) = delete;

    [[nodiscard]] const io::address& address() const noexcept { return listener_.local_address(); }

private:
    task<> accept_all();
    task<> relay(io::socket client);
    task<std::string> read_greeting(io::socket& client);

    io::loop* loop_;
    std::string namespace_;
    opener open_;
    std::size_t most_unheard_;
    std::list<fiber*> unheard_;  ///< Oldest first.
    io::listener listener_;
    io::caller_shedder shedder_;
    scope tasks_;
};

}  // namespace sideband::pmi
