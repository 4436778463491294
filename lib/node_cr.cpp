#include <sideband/node.hpp>

#include "cr/state_agent.hpp"
#include "forwarding_layer.hpp"

// Apart from node.cpp, so that a program that never calls `cr()` links no store and no coordinator.

namespace sideband {

void node::make_cr() {
    cr_ = std::make_unique<cr::state_agent>(participant(),
                                            std::make_unique<forwarding_layer>(launcher_));
}

}  // namespace sideband
