#include "caller_shedder.hpp"

#include <chrono>
#include <utility>

#include <fmt/core.h>

namespace sideband::io {
namespace {

/// Failures to accept that are no further apart belong to one shortage.
constexpr duration longest_lull = std::chrono::seconds(10);

/// So that a flood of callers cannot hold the loop.
constexpr int most_shed_at_once = 256;

}  // namespace

caller_shedder::caller_shedder(loop& on, std::string who, duration patience)
    : loop_(&on), who_(std::move(who)), patience_(patience) {
    take_spare();
}

void caller_shedder::take_spare() {
    const status opened = loop_->backend().network().open_placeholder();
    if (!opened.failed()) spare_ = descriptor(loop_->backend(), opened);
}

void caller_shedder::on_failure(listener& source, const error& cause) {
    const time_point now = loop_->now();
    if (!shortage_ || now - shortage_->last > longest_lull) shortage_ = {now, now};
    shortage_->last = now;
    if (now - shortage_->first < patience_) return;
    spare_.close();
    for (int count = 0; count < most_shed_at_once && source.turn_away(); ++count) {
        if (std::exchange(shortage_->is_reported, true)) continue;
        loop_->backend().write_log(
            fmt::format("sideband: {} is turning callers away: {}\n", who_, cause.what()));
    }
    take_spare();
}

}  // namespace sideband::io
