#pragma once

#include <string_view>

#include <sideband/core/scope.hpp>

#include "attendance.hpp"

namespace sideband::launch {

/// The head of one job that something else has launched. It has no daemons and shares no files:
/// ranks connect to it from any host, and the end of a rank's link is its departure. It serves
/// addresses, departures, the registry and the collectives.
class adopting_head {
public:
    static constexpr job_id job = 1;

    /// A rank that has not joined within `join_limit` counts as dead, and is refused if it comes.
    adopting_head(io::loop& loop, const secret& key, std::string_view addresses, int size,
                  duration join_limit);
    adopting_head(adopting_head&&) = delete;
    ~adopting_head() { rpc_.stop_serving(); }

    /// For each rank's `membership`.
    [[nodiscard]] const sideband::contact& contact() const noexcept { return endpoint_.contact(); }

    /// Until every rank has left or died.
    task<> wait();

private:
    task<> give_up_on_absent(duration join_limit);

    endpoint endpoint_;
    oob::rpc rpc_;
    registry::server registry_;
    job_ledger ledger_;
    attendance attendance_;
    scope tasks_;
};

}  // namespace sideband::launch
