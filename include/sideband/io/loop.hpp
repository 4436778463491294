#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include <sideband/core/log.hpp>
#include <sideband/core/scheduler.hpp>
#include <sideband/core/settings.hpp>
#include <sideband/core/task.hpp>
#include <sideband/io/backend.hpp>
#include <sideband/io/poller.hpp>
#include <sideband/io/spin_policy.hpp>
#include <sideband/io/timer_queue.hpp>
#include <sideband/io/watch_set.hpp>

namespace sideband::io {

/// Runs tasks, timers and I/O on the thread that made it. It must outlive all that uses it.
class loop final : public scheduler, public logger {
public:
    /// Settings that `given` leaves unset come from the backend's environment.
    explicit loop(const sideband::settings& given = {});
    explicit loop(std::unique_ptr<io::backend> on, const sideband::settings& given = {});
    virtual ~loop();

    /// The loop that an operation was started on.
    /// \private
    static loop& of(scheduler& running) noexcept { return static_cast<loop&>(running); }

    /// Runs until `root` has finished, and gives its value or throws its exception. Throws
    /// `deadlock` if nothing is left that could wake it.
    template <class T>
    T run(task<T> root) {
        root_fiber<T> runner(*this, std::move(root));
        for (run_turn(); !runner.has_ended(); run_turn()) poll();
        return runner.work.await_resume();
    }

    [[nodiscard]] time_point now() const noexcept { return backend_->now(); }
    [[nodiscard]] io::backend& backend() const noexcept { return *backend_; }
    [[nodiscard]] const sideband::settings& settings() const noexcept { return settings_; }

    /// \cond
    /// Says that there are more busy processes than cores, so that polling sockets would only take
    /// time from whoever is being waited for.
    void set_crowded(bool is_so) noexcept { is_crowded_ = is_so; }
    [[nodiscard]] bool is_crowded() const noexcept { return is_crowded_; }

    /// Makes the application's tasks, and their sleeps and timeouts, stand still until `unpause`.
    /// Tasks that begin meanwhile run. Each does nothing if that is so already.
    void pause();
    void unpause();

    /// Whether some task of the application is in `sleep_for` or `sleep_until`.
    [[nodiscard]] bool has_sleeper() const noexcept { return timers_.has(timer::purpose::sleep); }

    /// Whether one is in `with_timeout`.
    [[nodiscard]] bool has_timeout() const noexcept { return timers_.has(timer::purpose::timeout); }

    /// Whether one waits on a descriptor.
    [[nodiscard]] bool has_watcher() const noexcept { return watches_.has(duty::application); }

    void start(timer& target, time_point deadline) { timers_.start(target, deadline); }
    void start(watch& target) noexcept { watches_.add(target); }
    void start(poller& target) noexcept {
        if (!target.linked()) pollers_.push_back(target);
    }

    /// For a descriptor that is not expected to be ready soon.
    void start_armed(watch& target) { watches_.add_armed(target); }

    /// Calls `action` while the loop has no kernel object, and its clock stands still. Tasks,
    /// timers and waits for I/O then carry on as they were. Throws `not_supported` in a
    /// `stepped_loop`, whose descriptor the application holds.
    void while_torn_down(const std::function<void()>& action);
    /// \endcond

private:
    friend class stepped_loop;

    template <class T>
    struct root_fiber final : fiber {
        root_fiber(loop& on, task<T> root) noexcept : work(std::move(root)) {
            bind(on, work.attach(*this), sideband::duty::application);
            wake();
        }

        using fiber::has_ended;
        void ended() noexcept override {}

        task<T> work;
    };

    static constexpr duration time_slice = std::chrono::microseconds(200);

    /// Looks at the outside world, and waits for it unless there is work to do.
    void poll();

    /// Runs one turn, and never waits. Gives the time for the next, unless a descriptor asks
    /// sooner.
    time_point step();

    void look();
    void poll_memory() noexcept;
    void spin(duration limit);
    void stand_aside();
    void sleep();

    /// Has descriptors tell of what comes through memory. False if there is work after all.
    bool doze() noexcept;

    [[nodiscard]] bool is_idle() const noexcept { return !has_work() && !memory_has_moved_; }

    bool slice_spent() noexcept override { return now() - turn_began_ >= time_slice; }
    void write_log(std::string_view line) override { backend_->write_log(line); }

    std::unique_ptr<io::backend> backend_;
    sideband::settings settings_;
    timer_queue timers_;
    watch_set watches_;
    sideband::detail::list<poller, poller> pollers_;
    spin_policy spinner_;
    spin_policy yielder_;
    time_point turn_began_;
    bool memory_has_moved_ = false;
    bool is_crowded_ = false;
    bool is_stepped_ = false;
    timer_queue paused_timers_;
    time_point paused_at_;
};

}  // namespace sideband::io
