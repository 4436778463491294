#pragma once

#include <string_view>
#include <vector>

#include <sideband/core/scope.hpp>

#include "attendance.hpp"

namespace sideband::launch {

/// The head of one job that something else has launched. It has no daemons and shares no files:
/// ranks connect to it from any host, and the end of a rank's link is its departure. It serves
/// addresses, departures, the registry and the collectives.
class adopting_head {
public:
    static constexpr job_id job = 1;

    /// A rank that has not joined within `limit` counts as dead, and is refused if it comes. So
    /// does one, other than the first, whose vigil is silent that long, if they `keep_vigils`.
    adopting_head(io::loop& loop, const secret& key, std::string_view addresses, int size,
                  duration limit, bool keep_vigils);
    adopting_head(adopting_head&&) = delete;
    ~adopting_head() { rpc_.stop_serving(); }

    /// For each rank's `membership`.
    [[nodiscard]] const sideband::contact& contact() const noexcept { return endpoint_.contact(); }

    /// Until every rank has left or died.
    task<> wait();

private:
    task<> give_up_on_silent(duration limit, bool keep_vigils);

    endpoint endpoint_;
    oob::rpc rpc_;
    registry::server registry_;
    job_ledger ledger_;
    attendance attendance_;
    std::vector<int> silent_beats_;
    scope tasks_;
};

}  // namespace sideband::launch
