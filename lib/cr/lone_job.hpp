#pragma once

#include <optional>

#include <sideband/io/signals.hpp>

#include "coordinator.hpp"

namespace sideband::cr {

/// The head's part in the checkpoints of a process that nothing launched, as its settings say.
class lone_head {
public:
    lone_head(oob::rpc& over, registry::server& shared);

    /// Before the process enrols.
    task<> enable();

private:
    task<> obey_signals();

    oob::rpc* rpc_;
    coordinator coordinator_;
    std::optional<io::signal_stream> signals_;
    scope tasks_;
};

}  // namespace sideband::cr
