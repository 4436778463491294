#include <sideband/node.hpp>

#include "registry/participant.hpp"

namespace sideband {
namespace {

using registry::collective;

/// The bytes of each member that gave any.
task<std::vector<shared_bytes>> values_of(task<registry::collective_client::tables> exchange) {
    const registry::collective_client::tables found = co_await exchange;
    std::vector<shared_bytes> values;
    for (const auto& [id, each] : found) {
        values.reserve(each.size());
        for (std::size_t i = 0; i < each.size(); ++i) values.push_back(each.value_of(each.at(i)));
    }
    co_return values;
}

}  // namespace

registry::client node::registry() { return registry::client(participant().link); }

modex& node::modex() { return participant().modex; }

task<> node::fence() { return participant().modex.fence(participant().collectives); }

task<> node::barrier(group members) {
    auto exchange = participant().collectives.take_part(
        {.members = std::move(members), .kind = collective::barrier});
    co_await exchange;
}

task<shared_bytes> node::broadcast_buffer(int root, buffer given, group members) {
    auto exchange =
        values_of(participant().collectives.take_part({.members = std::move(members),
                                                       .kind = collective::broadcast,
                                                       .root = root,
                                                       .contribution = std::move(given)}));
    const std::vector<shared_bytes> values = co_await exchange;
    co_return values.at(0);
}

task<std::vector<shared_bytes>> node::allgather_buffer(buffer given, group members) {
    return values_of(participant().collectives.take_part({.members = std::move(members),
                                                          .kind = collective::allgather,
                                                          .contribution = std::move(given)}));
}

}  // namespace sideband
