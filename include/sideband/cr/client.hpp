#pragma once

#include <coroutine>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <sideband/core/operation.hpp>
#include <sideband/core/participant.hpp>
#include <sideband/cr/policy.hpp>
#include <sideband/cr/protected_object.hpp>
#include <sideband/io/backend.hpp>

namespace sideband::cr {

/// How this run of the program began.
enum class start : std::uint8_t { fresh, restarted };

/// Where hooks run, in this order. Messaging works at the first and the last.
enum class place : std::uint8_t { before_quiesce, after_quiesce, before_resume, after_resume };

enum class status : std::uint8_t {
    unavailable,  ///< The job has no checkpoint directory, or `resume_point` has yet to end.
    switched_off,
    ready,
    wanted,       ///< A checkpoint waits for this rank's next point.
    in_progress,  ///< This rank is parked, or its copy is being written.
};

/// What `resume_point` throws in a rank that had finished when the snapshot was taken. It is no
/// `std::exception`, so that it unwinds the program, and `run` takes it for success.
struct already_finished {};

/// A rank's side of checkpoint and restart; docs/checkpoints.md describes it.
class client {
    struct releaser {
        void operator()(int* count) const noexcept { --*count; }
    };
    using claim = std::unique_ptr<int, releaser>;

public:
    using hook = std::function<task<>(occasion)>;

    /// The rank does not park while one exists.
    using guard = claim;

    /// \private
    class [[nodiscard]] point {
    public:
        explicit point(client& owner) noexcept : owner_(&owner) {}

        [[nodiscard]] bool await_ready() const noexcept { return owner_->pass_point(); }

        template <class Promise>
        void await_suspend(std::coroutine_handle<Promise> caller) {
            stay_.emplace(owner_->stay_at_point()).await_suspend(caller);
        }

        void await_resume() {
            if (stay_) [[unlikely]]
                stay_->await_resume();
        }

    private:
        client* owner_;
        std::optional<task<>> stay_;
    };

    client(client&&) = delete;
    virtual ~client() = default;

    /// Keeps a reference to state to save: a trivially copyable object, a span's elements, a
    /// container, which a restart resizes, or anything packable. It must outlive the last point.
    /// Throws `invalid_argument` for a key that is taken, and after `resume_point`.
    template <class Object>
    void protect(std::string key, Object&& object) {
        add_object(std::move(key), make_protected(std::forward<Object>(object)));
    }

    /// Every rank calls it once, after its set-up. In a restart it restores what is protected, the
    /// messages and the registry, and drops the messages that this set-up left unreceived.
    virtual task<start> resume_point() = 0;

    /// Says that the protected state is complete here, for every task of this rank. It suspends
    /// for a checkpoint, and every few milliseconds to see whether one is wanted.
    point quiesce_point() noexcept { return point(*this); }

    /// The same for as long as `wait`, a receive, has not ended. Gives its result.
    template <work Wait>
    task<detail::value_of<Wait>> quiesce_point(Wait&& wait) {
        return wait_at_point<Wait>(std::forward<Wait>(wait), true);
    }

    /// Asks for a checkpoint, and is a point until that has ended; so no rank may need this one in
    /// order to reach its own. Ranks that call it straight after a barrier share one checkpoint.
    /// It fails as `launcher::checkpoint` does, or with `deadlock` if a rank does need this one.
    task<report> checkpoint(afterwards then = afterwards::proceed);

    /// The same, but no point: for a task that runs beside the one that has the points.
    task<report> request_checkpoint(afterwards then = afterwards::proceed) {
        return request(then, false);
    }

    /// Hooks of one place run in the order that they were added. One that throws before the
    /// snapshot is written fails the checkpoint.
    virtual void on(place at, hook act) = 0;

    /// Puts `layer` on top of Sideband's own, and of those added earlier. It must outlive the last
    /// point.
    virtual void add_layer(participant& layer) = 0;

    /// The rank does not park until the guard is dropped.
    [[nodiscard]] guard hold_off() noexcept { return make_claim(guards_); }

    /// While it is off, checkpoints of the job fail at once and name this rank.
    void set_enabled(bool is_so) noexcept { is_enabled_ = is_so; }

    /// Where this rank stands in a checkpoint.
    [[nodiscard]] virtual cr::status status() const noexcept = 0;

    /// For those who pass points on other threads: how many this rank has passed, by which the head
    /// tells who is behind.
    /// \private
    void set_points_passed(std::uint64_t count) noexcept { points_ = count; }

    /// For `node`: waits for a snapshot that is being written in the background.
    /// \private
    virtual task<> leave() = 0;

protected:
    /// \cond
    explicit client(io::backend& clock) noexcept : clock_(&clock) {}

    static claim make_claim(int& count) noexcept { return claim(&++count); }

    io::backend* clock_;
    time_point last_look_;  ///< On the coarse clock.
    std::uint64_t points_ = 0;
    bool is_wanted_ = false;
    bool is_enabled_ = true;
    int guards_ = 0;
    int tasks_at_point_ = 0;
    /// \endcond

private:
    /// False if there is more to do.
    bool pass_point() noexcept {
        ++points_;
        return !is_wanted_ && clock_->coarse_now() == last_look_;
    }

    template <class Wait>
    task<detail::value_of<Wait>> wait_at_point(Wait wait, bool may_stay_first) {
        // A wait that is always ready would never be found waiting.
        if (may_stay_first) co_await quiesce_point();
        const claim here = make_claim(tasks_at_point_);
        co_return co_await wait;
    }

    virtual void add_object(std::string key, std::unique_ptr<protected_object> object) = 0;
    virtual task<> stay_at_point() = 0;
    virtual task<report> request(afterwards then, bool is_shared) = 0;
};

}  // namespace sideband::cr
