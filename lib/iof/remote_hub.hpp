#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include <sideband/iof/hub.hpp>
#include <sideband/oob/rpc.hpp>

#include "router.hpp"

namespace sideband::iof {

/// The hub of another process.
class remote_hub : public hub {
public:
    remote_hub(oob::rpc& over, name server) noexcept : rpc_(&over), server_(server) {}

    task<bool> emit(flow way, chunk sent) override;
    task<> begin_stream(flow way, name who, stream which) override;
    task<std::unique_ptr<tap>> open(const selection& wanted) override;
    task<> retain(name set, std::size_t bytes) override;
    task<> flush(name set) override;
    task<> report_unsynced(std::string cause) override;

protected:
    /// Emits output, and does not wait for room.
    void emit_ahead(const chunk& sent);

private:
    oob::rpc* rpc_;
    name server_;
    std::multimap<std::tuple<flow, name, stream>, oob::lease> unended_;  ///< By `begin_stream`.
};

/// The same for a daemon, whose ranks' streams are always new and mostly quiet. Each may run a
/// little ahead of its readers, so that most chunks need no reply and can share a message.
class daemon_hub final : public remote_hub {
public:
    using remote_hub::remote_hub;

    task<bool> emit(flow way, chunk sent) override;
    task<> begin_stream(flow /*way*/, name /*who*/, stream /*which*/) override { co_return; }

private:
    std::map<std::pair<name, stream>, std::size_t> ahead_;  ///< Bytes since each last waited.
};

/// Lets remote hubs reach `centre`. Before a flush, `drain(set)` collects what its sources hold.
void serve_hub(oob::rpc& over, router& centre, std::function<task<>(name)> drain);

}  // namespace sideband::iof
