#include "background_loop.hpp"

#include <sys/eventfd.h>

#include <sideband/core/combine.hpp>
#include <sideband/io/retry.hpp>

#include "linux_threads.hpp"

namespace sideband::io {
namespace {

task<> await_event(int event) {
    co_await retry(event, interest::read, [event] {
        eventfd_t count = 0;
        return system_call([&] { return ::eventfd_read(event, &count); });
    });
}

task<> run_until_event(task<> work, int event) {
    static_cast<void>(co_await race(std::move(work), await_event(event)));
}

}  // namespace

background_loop::background_loop(const settings& chosen, const std::function<task<>(loop&)>& start)
    : stop_asked_(make_event()), ended_(make_event()) {
    std::future<void> started = started_.get_future();
    thread_ = start_without_signals([&] {
        std::promise<void>* due = &started_;
        try {
            loop own(chosen);
            own.set_crowded(true);
            task<> work = start(own);
            std::exchange(due, &outcome_)->set_value();
            own.run(run_until_event(std::move(work), stop_asked_.get()));
            due->set_value();
        } catch (...) {
            due->set_exception(std::current_exception());
        }
        ::eventfd_write(ended_.get(), 1);
    });
    try {
        started.get();
    } catch (...) {
        thread_.join();
        throw;
    }
}

background_loop::~background_loop() {
    ::eventfd_write(stop_asked_.get(), 1);
    thread_.join();
}

task<> background_loop::wait() {
    co_await await_event(ended_.get());
    outcome_.get_future().get();
}

}  // namespace sideband::io
