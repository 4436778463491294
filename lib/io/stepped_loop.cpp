#include <algorithm>

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <sideband/io/stepped_loop.hpp>

#include "linux_calls.hpp"

namespace sideband::io {
namespace {

constexpr auto cannot_expose = "cannot make a loop's descriptor";

/// A ring tells only a thread that waits in it.
settings on_epoll(settings given) {
    given.backend = backend_choice::epoll;
    return given;
}

int make_alarm() noexcept { return ::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC); }
int make_set() noexcept { return ::epoll_create1(EPOLL_CLOEXEC); }

}  // namespace

stepped_loop::stepped_loop(const settings& given)
    : loop_(on_epoll(given)),
      alarm_(loop_.backend(), checked_call(cannot_expose, make_alarm)),
      beacon_(loop_.backend(), checked_call(cannot_expose, make_set)),
      doorman_(loop_),
      tasks_(loop_) {
    loop_.is_stepped_ = true;
    for (const int each : {alarm_.number(), loop_.backend().pollable_descriptor()}) {
        epoll_event wanted{.events = EPOLLIN};
        checked_call(cannot_expose,
                     [&] { return ::epoll_ctl(descriptor(), EPOLL_CTL_ADD, each, &wanted); });
    }
    doorman_.spawn(admit_outside_pauses());
    wake();
}

stepped_loop::~stepped_loop() = default;

stepped_loop::visit::visit(stepped_loop& to) : to_(&to) {
    if (std::exchange(to.is_inside_, true))
        throw error(errc::invalid_argument, "a loop cannot be run from one of its own tasks");
}

stepped_loop::visit::~visit() {
    to_->is_inside_ = false;
    to_->ring_at(next);
}

void stepped_loop::step() {
    visit inside(*this);
    const time_point due = loop_.step();
    if (failures_.empty()) {
        inside.next = due;
        return;
    }
    const std::exception_ptr oldest = failures_.front();
    failures_.pop_front();
    std::rethrow_exception(oldest);
}

fiber& stepped_loop::spawn(task<> work) {
    wake();
    return tasks_.spawn(keep_failure(std::move(work)));
}

task<> stepped_loop::keep_failure(task<> work) {
    const fiber* const self = co_await detail::this_fiber();
    try {
        if (loop_.is_paused() || held_ != 0) co_await await_admission();
        co_await work;
    } catch (const error& failure) {
        if (!self->cancelled() || failure.code() != errc::cancelled)
            failures_.push_back(std::current_exception());
    } catch (...) {
        failures_.push_back(std::current_exception());
    }
}

/// A task that begins during a pause would run, and could change what is being saved.
task<> stepped_loop::await_admission() {
    ++held_;
    knocked_.notify_one();
    const result<> admitted = co_await as_result(admitted_.wait());
    --held_;
    admitted.throw_if_failed();
}

/// It is older than any pause, and so stands still in each.
task<> stepped_loop::admit_outside_pauses() {
    for (;;) {
        co_await knocked_.wait();
        admitted_.notify_all();
    }
}

/// Setting it also makes it unreadable, and so gives a new edge. A time of zero would stop it.
void stepped_loop::ring_at(time_point due) noexcept {
    itimerspec when{};
    if (due != never) when.it_value = to_timespec(std::max(due.time_since_epoch(), duration(1)));
    ::timerfd_settime(alarm_.number(), TFD_TIMER_ABSTIME, &when, nullptr);
}

}  // namespace sideband::io
