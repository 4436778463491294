#pragma once

#include <memory>

#include "collective_client.hpp"
#include "modex_client.hpp"

namespace sideband::registry {

class server;

/// All that one rank keeps for the registry, the modex and the collectives.
class participant {
    std::shared_ptr<server> own_server_;

public:
    /// Collectives go to `gatherer`: the server, or its deputy on this host.
    participant(server_link to, name gatherer, const std::string& shared_directory,
                std::shared_ptr<server> own_server = nullptr)
        : own_server_(std::move(own_server)),
          link(to),
          collectives({to.rpc, gatherer}, shared_directory),
          modex(to) {}

    /// Null unless it serves itself.
    [[nodiscard]] server* own_server() const noexcept { return own_server_.get(); }

    server_link link;
    collective_client collectives;
    modex_client modex;
};

/// For a job of one that nothing launched, which serves itself.
std::unique_ptr<participant> make_lone_participant(endpoint& self);

}  // namespace sideband::registry
