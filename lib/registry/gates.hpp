#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "protocol.hpp"
#include "store.hpp"

namespace sideband::registry {

/// The waits at stage gates. A gate has a count and no members, so a loss ends its waits only if it
/// leaves too few ranks to make up the count, at one arrival each.
class gates {
public:
    /// The ranks that could come to the gates of one segment.
    struct turnout {
        std::int64_t living = 0;
        std::optional<error> loss;  ///< Of the first that has gone, if any has.
    };

    struct census {
        std::function<turnout(const std::string& segment)> take;

        /// Whether a process is among the living of that turnout.
        std::function<bool(const std::string& segment, name process)> counts;
    };

    gates(store& contents, census ranks) noexcept : store_(&contents), ranks_(std::move(ranks)) {}

    /// Counts the caller in and begins its wait in one step, so that no drop can come between.
    /// Fails with `peer_lost` if the gate cannot open.
    task<> pass(name caller, gate_request request);

    /// Takes off the counters among `entries` those of `job` who are waiting, since after a restart
    /// they come again.
    void uncount_waiters(job_id job, const std::string& segment, std::vector<entry>& entries) const;

    /// After the census has come to show it.
    void on_departure(name rank);

private:
    using gate_id = std::tuple<std::string, std::string, std::int64_t>;
    struct gate;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final.

    std::shared_ptr<gate> find_or_add(const gate_request& request);
    void forget_failures();
    void review(const std::shared_ptr<gate>& closed);

    store* store_;
    census ranks_;
    std::map<gate_id, std::weak_ptr<gate>> awaited_;
    std::vector<std::shared_ptr<gate>> failed_;  ///< Kept for those who come late.
};

}  // namespace sideband::registry
