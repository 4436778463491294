#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <sideband/oob/endpoint.hpp>

namespace sideband {

class launcher;

namespace iof {
class client;
}

namespace launch {
class membership;
struct placement;
}  // namespace launch

/// This process as a rank of its job: an endpoint that can address every rank by name.
class node : public endpoint {
public:
    /// Joins the job that launched this process or, if none did, makes a job of one.
    static task<std::unique_ptr<node>> join(io::loop& loop);
    ~node();

    [[nodiscard]] int rank() const noexcept { return id().rank; }
    [[nodiscard]] int size() const noexcept { return station().roster().job_size(); }

    /// The name of a rank of this job, or with `any_rank` of them all.
    [[nodiscard]] name peer(int rank) const noexcept { return {id().job, rank}; }

    /// The rank that created this job, if one did.
    [[nodiscard]] std::optional<name> parent() const noexcept;

    /// The head's services. They throw `not_supported` in a process that nothing launched.
    [[nodiscard]] sideband::launcher& launcher();
    [[nodiscard]] iof::client& iof();

    /// Delivers what is queued, as `close` does, and leaves the job. If the process is about to
    /// report a failure, the head is told which peer's loss may be behind it.
    task<> leave(bool failing = false);

private:
    node(io::loop& loop, const launch::placement& place, const secret& key);

    std::unique_ptr<launch::membership> membership_;
    std::unique_ptr<sideband::launcher> launcher_;
};

namespace detail {

int run_node(const settings& chosen, const std::function<task<int>(node&)>& body) noexcept;

}  // namespace detail

/// Makes a loop, joins the job, runs `body(node&, args...)`, delivers what is still queued, and
/// leaves. `body` is a coroutine that gives the exit status, or nothing. An error that escapes is
/// printed, and gives status 1.
template <class Body, class... Args>
    requires std::invocable<Body&, node&, Args...>
int run(const settings& chosen, Body&& body, Args&&... args) {
    return detail::run_node(chosen, [&](node& self) -> task<int> {
        // One expression, so that an argument that had to be converted outlives the task.
        if constexpr (std::is_same_v<std::invoke_result_t<Body&, node&, Args...>, task<>>) {
            co_await body(self, std::forward<Args>(args)...);
            co_return 0;
        } else {
            co_return co_await body(self, std::forward<Args>(args)...);
        }
    });
}

template <class Body, class... Args>
    requires std::invocable<Body&, node&, Args...>
int run(Body&& body, Args&&... args) {
    return run(settings(), body, std::forward<Args>(args)...);
}

}  // namespace sideband
