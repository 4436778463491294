#pragma once

#include <cstdint>

#include <sideband/core/list.hpp>

namespace sideband {

/// Whose work a task does. While a rank is parked for a checkpoint, only services run.
enum class duty : std::uint8_t { application, service };

/// Work that a scheduler can queue. Destroying it takes it off the queue.
class runnable : public detail::hook<runnable> {
public:
    virtual void run() noexcept = 0;

    /// Whether it is a task of the application.
    [[nodiscard]] virtual bool is_application() const noexcept { return false; }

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

    /// Whether some task of the application has been woken and has yet to run.
    [[nodiscard]] bool has_application_work() const noexcept {
        const auto test = [](const runnable& each) { return each.is_application(); };
        return ready_.any_of(test) || last_.any_of(test) || next_turn_.any_of(test);
    }

    /// Counts each beginning and each end of a pause, so it is odd during one.
    [[nodiscard]] std::uint32_t era() const noexcept { return era_; }
    [[nodiscard]] bool is_paused() const noexcept { return era_ % 2 != 0; }

    /// Keeps `work`, which is in no queue, until the pause ends.
    void set_aside(runnable& work) noexcept { set_aside_.push_back(work); }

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
        last_.append(ready_);
        while (runnable* work = last_.pop_front()) run(*work);
    }

    void begin_pause() noexcept { ++era_; }
    void end_pause() noexcept {
        ++era_;
        ready_.append(set_aside_);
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
    std::uint32_t era_ = 0;
    queue last_;  ///< What is left of a turn that is over.
    queue set_aside_;
};

}  // namespace sideband
