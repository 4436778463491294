#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <sideband/core/scope.hpp>
#include <sideband/node.hpp>

namespace sideband {

/// How long a blocking call may take: any chrono duration, or by default for ever.
struct time_limit {
    time_limit() = default;

    template <class Rep, class Period>
    explicit(false) time_limit(std::chrono::duration<Rep, Period> given) noexcept
        : span(to_duration(given)) {}

    duration span = duration::max();
};

namespace threads {

class engine;

/// What a thread hands to the loop.
using order = std::function<task<>(node&)>;

/// A registered thread's count of its points, on a cache line of its own.
struct alignas(64) tally {
    std::atomic<std::uint64_t> points = 0;
};

template <class Started>
struct outcome_of : std::decay<Started> {};
template <work Started>
struct outcome_of<Started> : std::type_identity<detail::value_of<Started>> {};

template <class Start, class Value>
task<> start_and_store(Start& start, node& self, std::optional<Value>& slot) {
    using started = std::invoke_result_t<Start&, node&>;
    if constexpr (work<started>) {
        auto begun = start(self);
        co_await detail::store(begun, slot);
    } else if constexpr (std::is_void_v<started>) {
        start(self);
    } else {
        slot.emplace(start(self));
    }
    co_return;
}

/// Makes an order of `start`, has `carry_out` do it, and gives its value.
template <class Start, std::invocable<const order&> CarryOut>
auto fetch(Start& start, CarryOut carry_out) {
    using value = typename outcome_of<std::invoke_result_t<Start&, node&>>::type;
    std::optional<value_or_unit<value>> slot;
    carry_out([&](node& self) { return start_and_store(start, self, slot); });
    if constexpr (!std::is_void_v<value>) return std::move(*slot);
}

}  // namespace threads

/// A thread that changes protected state, or receives. While this lives, a state checkpoint waits
/// until that thread is at a point. One thread uses it at a time; it may outlive its node.
class registered_thread {
public:
    registered_thread(registered_thread&&) noexcept = default;
    ~registered_thread();

    /// Says that this thread's share of the protected state is complete here. It blocks only while
    /// a checkpoint is wanted.
    void quiesce_point();

    /// The same for as long as what `start(node&)` gives, a receive, has not ended. Otherwise it is
    /// as `threaded_node::call`.
    template <std::invocable<node&> Start>
    auto quiesce_point(Start&& start, time_limit limit = {}) {
        return threads::fetch(start, [&](const threads::order& wait) { idle(wait, limit); });
    }

private:
    friend class threaded_node;

    explicit registered_thread(std::shared_ptr<threads::engine> of);
    void idle(const threads::order& wait, time_limit limit);
    void count_point() noexcept;

    std::shared_ptr<threads::engine> engine_;
    std::shared_ptr<threads::tally> tally_;
};

/// A node whose loop has a thread of its own, so that it makes progress while the application
/// computes; docs/embedding.md describes it.
///
/// Any number of threads may call it at once. Each call blocks, and is as the `node`'s of that name
/// under `with_timeout`. Once `leave` has begun, calls fail with `closed`, those that wait too.
class threaded_node {
public:
    /// Joins as `node::join` does. The function of a `way` is called on this thread.
    explicit threaded_node(const settings& chosen = {}) : threaded_node(chosen, nullptr) {}
    explicit threaded_node(const rendezvous& way) : threaded_node({}, &way) {}
    threaded_node(const settings& chosen, const rendezvous& way) : threaded_node(chosen, &way) {}
    threaded_node(threaded_node&&) = delete;

    /// Leaves, and ignores a failure to. While an exception unwinds, it tries for only two seconds.
    ~threaded_node();

    [[nodiscard]] name id() const noexcept { return id_; }
    [[nodiscard]] int rank() const noexcept { return id_.rank; }
    [[nodiscard]] int size() const noexcept { return size_; }
    [[nodiscard]] name peer(int rank) const noexcept { return {id_.job, rank}; }

    /// Calls `start(node&)` on the loop's thread, and awaits what it gives if that is a task or an
    /// operation. Gives the value, or throws the exception. What belongs to the loop, such as an
    /// inbox or a watch, must be used and destroyed inside calls. Throws `deadlock` inside one.
    template <std::invocable<node&> Start>
    auto call(Start&& start, time_limit limit = {}) {
        return threads::fetch(start, [&](const threads::order& work) { carry_out(work, limit); });
    }

    /// As `endpoint::send`. The bytes are the caller's again when it returns.
    template <sendable Bytes>
    void send(name to, tag label, Bytes&& bytes, time_limit limit = {}) {
        call([&](node& self) { return self.send(to, label, std::forward<Bytes>(bytes)); }, limit);
    }

    /// As `endpoint::recv`. One that times out consumes nothing.
    message recv(name from, tag_filter label, time_limit limit = {});

    /// As `endpoint::recv_into`. Once it has begun to fill, it can outlast its limit.
    template <receivable Memory>
    envelope recv_into(name from, tag_filter label, Memory&& memory, time_limit limit = {}) {
        return call(
            [&](node& self) { return self.recv_into(from, label, std::forward<Memory>(memory)); },
            limit);
    }

    /// As `modex::put`.
    template <sendable Bytes>
    void put(const modex_key& key, Bytes&& bytes) {
        call([&](node& self) { self.modex().put(key, std::forward<Bytes>(bytes)); });
    }

    /// As `modex::get`.
    shared_bytes get(name owner, const modex_key& key, time_limit limit = {});

    /// As `node::fence`. The ranks must enter collectives in one order, so leave them to one
    /// thread.
    void fence(time_limit limit = {});

    /// As `node::barrier`, of the whole job.
    void barrier(time_limit limit = {});

    /// As `cr::client::protect`.
    template <class Object>
    void protect(std::string key, Object&& object) {
        call([&](node& self) { self.cr().protect(std::move(key), std::forward<Object>(object)); });
    }

    /// As `cr::client::resume_point`. After a restart, it throws `cr::already_finished` in a rank
    /// that had finished.
    cr::start resume_point(time_limit limit = {});

    /// Register every thread before the first of them reaches a point, and move each its handle.
    [[nodiscard]] registered_thread register_thread() { return registered_thread(engine_); }

    /// Fails the calls that wait, delivers what is queued, and leaves the job. A later `leave`,
    /// or the destructor, only waits for the first.
    void leave(time_limit limit = {});

private:
    threaded_node(const settings& chosen, const rendezvous* way);
    void carry_out(const threads::order& work, time_limit limit);

    int exceptions_at_birth_;
    std::shared_ptr<threads::engine> engine_;
    name id_;
    int size_ = 0;
};

}  // namespace sideband
