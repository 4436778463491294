#pragma once

#include <functional>

#include <sideband/iof/hub.hpp>
#include <sideband/oob/rpc.hpp>

#include "router.hpp"

namespace sideband::iof {

/// The hub of another process.
class remote_hub final : public hub {
public:
    remote_hub(oob::rpc& over, name server) noexcept : rpc_(&over), server_(server) {}

    task<bool> emit(flow way, chunk sent) override;
    task<> begin_stream(name who, stream which) override;
    task<std::unique_ptr<tap>> open(const selection& wanted) override;
    task<> retain(name set, std::size_t bytes) override;
    task<> flush(name set) override;

private:
    oob::rpc* rpc_;
    name server_;
};

/// Lets remote hubs reach `centre`. Before a flush, `drain(set)` collects what its sources hold.
void serve_hub(oob::rpc& over, router& centre, std::function<task<>(name)> drain);

}  // namespace sideband::iof
