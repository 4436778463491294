#pragma once

#include <deque>
#include <exception>
#include <utility>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/io/descriptor.hpp>
#include <sideband/io/loop.hpp>

namespace sideband::io {

/// A loop that the application's own main loop drives; docs/embedding.md describes it. It waits on
/// epoll whatever the setting `backend` says, and any thread may use it, one at a time.
class stepped_loop {
public:
    explicit stepped_loop(const settings& given = {});
    stepped_loop(stepped_loop&&) = delete;

    /// Tasks that have not ended are destroyed where they are suspended.
    ~stepped_loop();

    [[nodiscard]] io::loop& loop() noexcept { return loop_; }

    /// It becomes readable when `step` has something to do: for sockets, timers and shared memory
    /// alike. Watch it by level or by edge, and neither read nor close it.
    [[nodiscard]] int descriptor() const noexcept { return beacon_.number(); }

    /// Runs one turn, and never waits. Throws what a spawned task threw; the others go on.
    /// Throws `invalid_argument` inside a task of this loop.
    void step();

    /// `work` begins at the next step at which the rank is not parked for a checkpoint, after those
    /// spawned earlier. Gives its fiber, by which it can be cancelled until it ends.
    fiber& spawn(task<> work);

    /// Asks for a step. Call it after starting or waking anything from outside a task, as
    /// `post_send`, `condition::notify_one` and `fiber::cancel` do.
    void wake() noexcept { ring_at(time_point::min()); }

    /// Whether some spawned task has yet to end, or to have its failure thrown.
    [[nodiscard]] bool has_tasks() const noexcept { return !tasks_.empty() || !failures_.empty(); }

    /// Blocks as `loop::run` does: for joining before the main loop begins, and leaving after it.
    template <class T>
    T run(task<T> work) {
        const visit inside(*this);
        while (loop_.is_paused()) loop_.run(await_admission());
        return loop_.run(std::move(work));
    }

private:
    /// A stay inside the loop, which ends by setting the alarm.
    class visit {
    public:
        explicit visit(stepped_loop& to);
        visit(visit&&) = delete;
        ~visit();

        time_point next = time_point::min();

    private:
        stepped_loop* to_;
    };

    task<> keep_failure(task<> work);
    task<> await_admission();
    task<> admit_outside_pauses();
    void ring_at(time_point due) noexcept;

    io::loop loop_;
    io::descriptor alarm_;
    io::descriptor beacon_;  ///< An epoll set of the alarm and the backend's own.
    std::deque<std::exception_ptr> failures_;
    bool is_inside_ = false;
    int held_ = 0;  ///< Tasks that await admission.
    condition knocked_;
    condition admitted_;
    scope doorman_;
    scope tasks_;
};

}  // namespace sideband::io
