#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <sideband/cr/client.hpp>
#include <sideband/launch/rendezvous.hpp>
#include <sideband/oob/endpoint.hpp>
#include <sideband/registry/group.hpp>
#include <sideband/registry/modex.hpp>

namespace sideband {

class launcher;

namespace io {
class background_loop;
}

namespace iof {
class client;
}

namespace registry {
class participant;
}

namespace launch {
class membership;
struct admission;
}  // namespace launch

/// This process as a rank of its job: an endpoint that can address every rank by name.
class node : public endpoint {
public:
    /// Joins the job that this process was started in, by our launcher or another (docs/hosts.md),
    /// or else makes a job of one. With a `way`, that alone says which job. The loop must outlive
    /// the node, and `leave` must end before the node is destroyed, or peers see a crash.
    static task<std::unique_ptr<node>> join(io::loop& loop, const rendezvous* way = nullptr);
    ~node();

    [[nodiscard]] int rank() const noexcept { return id().rank; }
    [[nodiscard]] int size() const noexcept { return station().roster().job_size(); }

    /// The name of a rank of this job, or with `any_rank` of them all.
    [[nodiscard]] name peer(int rank) const noexcept { return {id().job, rank}; }

    /// The rank that created this job, if one did.
    [[nodiscard]] std::optional<name> parent() const noexcept;

    /// The launcher's registry, or in a job of one its own. The handle must not outlive the node.
    [[nodiscard]] registry::client registry();

    /// The start-up exchange.
    [[nodiscard]] sideband::modex& modex();

    /// Checkpoint and restart.
    [[nodiscard]] cr::client& cr() {
        if (!cr_) [[unlikely]]
            make_cr();
        return *cr_;
    }

    /// A `barrier` of the whole job, after which all that was put in the modex before it is here.
    task<> fence();

    /// Ends once all members have entered. They must call the same collectives in the same order,
    /// and all get one outcome: `peer_lost` naming a member that went first, or `invalid_argument`
    /// if their calls differ. One that is cancelled still counts as entered, and its error names
    /// the ranks that were missing.
    task<> barrier(group members = group());

    /// A `barrier` that gives every member the bytes of `root`, which are copied or taken over at
    /// the call. The others' are ignored.
    template <sendable Bytes = bytes_view>
    task<shared_bytes> broadcast(int root, Bytes&& bytes = {}, group members = group()) {
        buffer given =
            root == rank() ? oob::payload(std::forward<Bytes>(bytes)).into_buffer() : buffer();
        return broadcast_buffer(root, std::move(given), std::move(members));
    }

    /// A `barrier` that gives every member's bytes, in order of rank. They are copied or taken over
    /// at the call.
    template <sendable Bytes>
    task<std::vector<shared_bytes>> allgather(Bytes&& bytes, group members = group()) {
        return allgather_buffer(oob::payload(std::forward<Bytes>(bytes)).into_buffer(),
                                std::move(members));
    }

    /// Starts and controls jobs. Throws `not_supported` unless our launcher started this one.
    [[nodiscard]] sideband::launcher& launcher();

    /// The `launcher`'s I/O forwarding.
    [[nodiscard]] iof::client& iof();

    /// Delivers what is queued, as `close` does, and leaves the job. If the process is about to
    /// report a failure, the head is told which peer's loss may be behind it. Under another
    /// launcher, rank 0 holds the head, and so also waits until every other rank has gone.
    task<> leave(bool failing = false);

private:
    node(io::loop& loop, launch::admission& granted);

    registry::participant& participant();
    void make_cr();
    task<shared_bytes> broadcast_buffer(int root, buffer given, group members);
    task<std::vector<shared_bytes>> allgather_buffer(buffer given, group members);

    bool has_launcher_;
    std::unique_ptr<io::background_loop> own_head_;
    std::unique_ptr<launch::membership> membership_;
    std::unique_ptr<registry::participant> participant_;
    std::unique_ptr<sideband::launcher> launcher_;
    std::unique_ptr<cr::client> cr_;
};

namespace detail {

int run_node(const settings& chosen, const rendezvous* way,
             const std::function<task<int>(node&)>& body) noexcept;

template <class Body, class... Args>
int run_body(const settings& chosen, const rendezvous* way, Body& body, Args&&... args) {
    return run_node(chosen, way, [&](node& self) -> task<int> {
        // One expression, so that an argument that had to be converted outlives the task.
        if constexpr (std::is_same_v<std::invoke_result_t<Body&, node&, Args...>, task<>>) {
            co_await body(self, std::forward<Args>(args)...);
            co_return 0;
        } else {
            co_return co_await body(self, std::forward<Args>(args)...);
        }
    });
}

}  // namespace detail

/// Makes a loop, joins the job, runs `body(node&, args...)`, delivers what is still queued, and
/// leaves. `body` is a coroutine that gives the exit status, or nothing. An error that escapes is
/// printed, and gives status 1.
template <class Body, class... Args>
    requires std::invocable<Body&, node&, Args...>
int run(const settings& chosen, Body&& body, Args&&... args) {
    return detail::run_body(chosen, nullptr, body, std::forward<Args>(args)...);
}

/// The same, with the settings of the environment.
template <class Body, class... Args>
    requires std::invocable<Body&, node&, Args...>
int run(Body&& body, Args&&... args) {
    return run(settings(), body, std::forward<Args>(args)...);
}

/// The same, in a job whose ranks meet in the application's own `way`.
template <class Body, class... Args>
    requires std::invocable<Body&, node&, Args...>
int run(const settings& chosen, const rendezvous& way, Body&& body, Args&&... args) {
    return detail::run_body(chosen, &way, body, std::forward<Args>(args)...);
}

/// The same, with the settings of the environment.
template <class Body, class... Args>
    requires std::invocable<Body&, node&, Args...>
int run(const rendezvous& way, Body&& body, Args&&... args) {
    return run(settings(), way, body, std::forward<Args>(args)...);
}

}  // namespace sideband
