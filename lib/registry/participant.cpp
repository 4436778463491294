#include "participant.hpp"

#include "server.hpp"

namespace sideband::registry {

std::unique_ptr<participant> make_lone_participant(endpoint& self) {
    struct own_server {
        explicit own_server(endpoint& at) : rpc(at), serving(rpc, "") {}

        oob::rpc rpc;
        server serving;
    };
    const auto own = std::make_shared<own_server>(self);
    own->serving.begin_job(self.id().job, 1);
    own->serving.on_join(self.contact());
    return std::make_unique<participant>(server_link{&own->rpc, self.id()}, self.id(), "",
                                         std::shared_ptr<server>(own, &own->serving));
}

}  // namespace sideband::registry
