#pragma once

#include <cstdint>

#include <sideband/core/list.hpp>

namespace sideband {

/// Work that a scheduler can queue. Destroying it takes it off the queue.
class runnable : public detail::hook<runnable> {
public:
    virtual void run() noexcept = 0;

protected:
    runnable() = default;
    runnable(runnable&&) = default;
    ~runnable() = default;
};

/// The run queue of one thread; `io::loop` adds time and I/O.
///
/// Work runs in turns, and the loop looks at the outside world between them. A turn lasts until
/// the queue is empty or its time slice is spent.
class scheduler {
public:
    scheduler(scheduler&&) = delete;

    /// Each does nothing if `work` is queued already.
    void schedule(runnable& work) noexcept {
        if (!work.linked()) ready_.push_back(work);
    }
    void schedule_next_turn(runnable& work) noexcept {
        if (!work.linked()) next_turn_.push_back(work);
    }

    /// Counts `steps` of work done without waiting, and says whether the turn should end.
    /// Reading the clock costs more than a step, so it is read only now and then.
    bool charge(int steps = 1) noexcept {
        steps_until_check_ -= steps;
        if (steps_until_check_ > 0) [[likely]]
            return false;
        turn_over_ = turn_over_ || slice_spent();
        steps_until_check_ = turn_over_ ? 0 : steps_per_check;
        return turn_over_;
    }

    [[nodiscard]] bool has_work() const noexcept { return !ready_.empty() || !next_turn_.empty(); }

    /// How many pieces of work have been run, counting the present one.
    [[nodiscard]] std::uint64_t runs() const noexcept { return runs_; }

    static constexpr int steps_per_check = 32;

protected:
    scheduler() = default;
    ~scheduler() = default;

    void run_turn() noexcept {
        turn_over_ = false;
        steps_until_check_ = steps_per_check;
        ready_.append(next_turn_);
        // Whatever was queued when the slice ran out still runs, so that nothing can starve.
        while (!ready_.empty() && !charge()) run(*ready_.pop_front());
        queue last;
        last.append(ready_);
        while (runnable* work = last.pop_front()) run(*work);
    }

private:
    using queue = detail::list<runnable, runnable>;

    virtual bool slice_spent() noexcept = 0;

    void run(runnable& work) noexcept {
        ++runs_;
        work.run();
    }

    queue ready_;
    queue next_turn_;
    std::uint64_t runs_ = 1;
    int steps_until_check_ = steps_per_check;
    bool turn_over_ = false;
};

}  // namespace sideband
