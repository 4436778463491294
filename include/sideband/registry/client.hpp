#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sideband/core/task.hpp>
#include <sideband/registry/batch.hpp>
#include <sideband/registry/trigger.hpp>

namespace sideband::oob {
class lease;
class rpc;
}  // namespace sideband::oob

namespace sideband::registry {

/// The way to the process that serves the registry.
/// \private
struct server_link {
    oob::rpc* rpc = nullptr;
    name server;
};

/// A stream of changes, which lasts until it is dropped or its process goes.
class watch {
public:
    /// \private
    watch(server_link to, std::shared_ptr<oob::lease> claim) noexcept;
    watch(watch&& other) noexcept;
    watch& operator=(watch&& other) noexcept;
    ~watch();

    /// Cancelling loses nothing. After the last event it fails: with `not_found` if the segment has
    /// been dropped, or with `overrun` if the watch fell too far behind to be given any more. If
    /// several tasks wait here, each event goes to one of them.
    task<event> next();

private:
    server_link link_;
    std::shared_ptr<oob::lease> claim_;
    std::vector<event> waiting_;
    std::size_t given_ = 0;
    std::uint64_t fetched_ = 0;
};

/// Where a watch begins.
enum class from : std::uint8_t {
    now,       ///< With the next change.
    existing,  ///< With what exists, and then each change, with no gap or repeat between.
};

/// What a compare-and-swap came to.
struct swap_result {
    bool swapped = false;
    std::optional<value> found;  ///< If it did not swap, what was there instead.

    explicit operator bool() const noexcept { return swapped; }
};

/// A named part of the registry; docs/registry.md describes it. It exists while it has anything in
/// it. Each call is one round trip, is atomic, and copies its arguments. One that the head refuses
/// changes nothing. One that is cancelled gives its real outcome, unless the head stays silent for
/// a second; then it may or may not have acted.
class segment {
public:
    /// \private
    segment(server_link to, std::string called) noexcept : link_(to), name_(std::move(called)) {}

    [[nodiscard]] const std::string& name() const noexcept { return name_; }

    /// Overwrites what is there. Fails with `limit_exceeded`, or with `not_found` in the segment of
    /// a job that has finished.
    task<> put(tokens container, std::string_view key, value given) const;

    /// False if there was an entry, which stays.
    task<bool> put_if_absent(tokens container, std::string_view key, value given) const;

    /// Puts `given` if the entry holds `expected` or, with `std::nullopt`, does not exist.
    task<swap_result> compare_and_swap(tokens container, std::string_view key,
                                       std::optional<value> expected, value given) const;

    /// Gives the new value, and takes a missing entry for 0. Fails with `overflow`, or with
    /// `wrong_type` unless both numbers are integers or both are reals.
    task<value> add(tokens container, std::string_view key, value by) const;

    /// As `add`.
    task<value> subtract(tokens container, std::string_view key, value by) const;

    /// As `add`.
    task<value> multiply(tokens container, std::string_view key, value by) const;

    /// As `add`, or fails with `division_by_zero`.
    task<value> divide(tokens container, std::string_view key, value by) const;

    /// Empty if there is no such entry.
    task<std::optional<value>> get(tokens container, std::string_view key) const;

    /// In order of container and key.
    task<std::vector<entry>> get(query wanted) const;

    /// A `get` that waits until there is something to give. Fails with `not_found` if the segment
    /// is dropped first.
    task<value> wait_for(tokens container, std::string_view key) const;

    /// The same for a query.
    task<std::vector<entry>> wait_for(query wanted) const;

    /// Gives the count of entries erased.
    task<std::uint64_t> erase(query unwanted) const;

    /// The containers that have entries which `wanted` selects, in order.
    task<std::vector<tokens>> list(query wanted = query()) const;

    /// Gives an outcome for each operation.
    task<std::vector<outcome>> apply(const batch& operations) const;

    /// It is in effect when this ends.
    task<registry::watch> watch(query wanted, from start = from::now) const;

    /// A watch that is silent until the trigger has fired, and then starts `from::existing`.
    task<registry::watch> watch_after(std::string_view trigger_name, query wanted) const;

    /// Defining it again in the same way does nothing; in another way fails with `conflict`.
    task<> define_trigger(std::string_view trigger_name, trigger condition) const;

    /// Fails with `not_found` if it is not defined.
    task<> remove_trigger(std::string_view trigger_name) const;

    /// Ends once the trigger, which need not be defined yet, has fired more than `seen` times, and
    /// gives how often it has.
    task<std::uint64_t> wait_for_trigger(std::string_view trigger_name,
                                         std::uint64_t seen = 0) const;

    /// Counts the caller in at a stage gate, and ends once `count` have been. The gate is a trigger
    /// of that name on the counter `gate` in the container {"gates"}. Fails with `peer_lost` once
    /// too few ranks are left to open it.
    task<> pass_gate(std::string_view gate, std::int64_t count) const;

    /// Erases everything, removes its triggers, and ends the watches and waits on it.
    task<> drop() const;

private:
    server_link link_;
    std::string name_;
};

/// The registry, the same from a launcher, a rank or a tool.
class client {
public:
    /// \private
    explicit client(server_link to) noexcept : link_(to) {}

    /// The one of that name, which all jobs of the launcher share.
    [[nodiscard]] registry::segment segment(std::string_view called) const {
        return {link_, std::string(called)};
    }

    /// The segment `job-N`, which is dropped when that job has finished; by default, the caller's.
    [[nodiscard]] registry::segment job_segment(std::optional<job_id> job = std::nullopt) const;

    /// The names of those that have entries, in order.
    task<std::vector<std::string>> segments() const;

private:
    server_link link_;
};

}  // namespace sideband::registry
