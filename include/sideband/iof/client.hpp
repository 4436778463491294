#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_set>

#include <sideband/core/mutex.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/io/file.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/iof/format.hpp>
#include <sideband/iof/subscription.hpp>

namespace sideband::iof {

struct route_state;

/// A handle on bytes being moved in the background. The work goes on if the handle is dropped.
class route {
public:
    /// \private
    explicit route(std::shared_ptr<route_state> state) noexcept : state_(std::move(state)) {}

    /// Ends when the route has, and throws what failed it, such as a write error. Cancelling leaves
    /// the route running.
    [[nodiscard]] task<> done() const;

    /// A source passes on what it has waiting and then ends its stream. A sink ends at once.
    void stop() const noexcept;

    /// How many bytes of its streams it has dealt with.
    [[nodiscard]] std::uint64_t bytes_moved() const noexcept;

private:
    std::shared_ptr<route_state> state_;
};

enum class role : std::uint8_t { source, sink };

/// I/O forwarding, the same from a launcher, a rank or a tool; docs/io.md describes it.
///
/// Each call is in effect when it ends. Descriptors are copied, so the caller may close its own,
/// and their flags and terminal modes are never changed.
class client {
public:
    /// \private
    client(io::loop& loop, hub& centre);
    client(client&&) = delete;
    ~client();

    /// Makes a descriptor the source of `who`'s stream, or the sink for what is pushed to it. A
    /// sink's copy of the descriptor is closed when the input ends. Fails with `invalid_argument`
    /// if `who` is a set.
    task<route> publish(name who, stream which, role as, int descriptor);

    /// The same for a file, which it takes over.
    task<route> publish(name who, stream which, role as, io::file opened);

    /// Stops what was published here for that stream, and waits for it. Fails with `not_found`.
    task<> unpublish(name who, stream which);

    /// Sends all of a descriptor, and then its end, to the sinks of a set. It stops reading when no
    /// sink is left, and fails with `not_found` if there never was one.
    task<route> push(int descriptor, name set, stream which = stream::in);

    /// Writes a set's streams to a descriptor, starting with what has been retained.
    task<route> pull(name set, stream_set streams, int descriptor, format style = format());

    /// Writes only what has been retained.
    task<> replay(name set, stream_set streams, int descriptor, format style = format());

    /// Writes each process's streams, byte for byte, to files such as `DIRECTORY/rank-0.stdout`.
    /// Those of a job other than `main_job` have `job-N.` in front. If that job `is_restarting`,
    /// its files are left alone until it has been restored, and then cut back to the snapshot. Each
    /// checkpoint makes the files durable.
    task<route> record(name set, stream_set streams, std::string directory,
                       job_id main_job = any_job, bool is_restarting = false);

    /// Gives a set's streams as chunks, byte for byte, starting with what has been retained.
    task<subscription> subscribe(name set, stream_set streams);

    /// Retains the last `bytes` of a set's output for readers who come later; 0 ends that. It is
    /// let go with the set's job, if the set has one.
    task<> buffer(name set, std::size_t bytes) { return hub_->retain(set, bytes); }

    /// Ends when all that the set has written so far is in every descriptor that pulls it. Throws
    /// the failure of a route of this client that nobody has been told of.
    task<> flush(name set = any_peer);

    /// \cond
    /// Passes on what the sources that were published here have waiting.
    task<> drain_sources(name set);

    /// For a checkpoint: drains every source, and has the sinks that were published here take no
    /// more input until `resume`.
    task<> quiesce();
    void resume() noexcept { intake_stop_.reset(); }

    [[nodiscard]] bool has_routes() const noexcept { return !routes_.empty() || failed_; }
    /// \endcond

private:
    route begin(std::shared_ptr<route_state> state, task<> work);
    task<> carry(std::shared_ptr<route_state> state, task<> work);
    route begin_source(io::file from, flow way, name who, stream which);
    task<subscription> open(selection wanted);

    io::loop* loop_;
    hub* hub_;
    sideband::buffer scratch_;
    std::unordered_set<std::shared_ptr<route_state>> routes_;
    std::shared_ptr<route_state> failed_;
    mutex intake_;
    mutex::guard intake_stop_;
    scope tasks_;
};

}  // namespace sideband::iof
