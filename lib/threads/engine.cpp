#include "engine.hpp"

namespace sideband::threads {
namespace {

task<> answer(node& self, call::ticket asked) {
    const fiber* const own = co_await detail::this_fiber();
    // It may have been handed over just ahead of the farewell.
    if (own->cancelled()) co_return;
    try {
        co_await with_timeout((*asked->work)(self), asked->limit);
        asked->settle(nullptr);
    } catch (const error& failure) {
        if (!own->cancelled() || failure.code() != errc::cancelled)
            asked->settle(std::current_exception());
    } catch (...) {
        asked->settle(std::current_exception());
    }
}

/// To a checkpoint, a rank that has a sleeper may only be slow when no task runs, and not blocked.
task<> stand_for_the_threads() { co_await sleep_until(never); }

/// The application's function may be one, such as MPI's, that only its own thread may call.
task<std::unique_ptr<node>> join_for(call& caller, io::loop& loop, const rendezvous* way) {
    std::optional<rendezvous> relayed;
    if (way != nullptr) relayed = *way;
    if (relayed && relayed->gather) {
        relayed->gather = [&](bytes_view mine, writable_bytes all) {
            caller.borrow_caller([&] { way->gather(mine, all); });
        };
    }
    const rendezvous* const chosen = relayed ? &*relayed : nullptr;
    co_return co_await node::join(loop, chosen);
}

}  // namespace

engine::engine(const settings& chosen, const rendezvous* way) {
    call joining;
    background_.emplace(chosen, [&](io::loop& own) {
        own_thread_ = std::this_thread::get_id();
        return live(own, way, call::ticket(&joining));
    });
    joining.wait();
}

/// It is a task of the application, so while the rank is parked it takes no call.
task<> engine::live(io::loop& loop, const rendezvous* way, call::ticket joining) {
    std::unique_ptr<node> self;
    try {
        self = co_await join_for(*joining, loop, way);
        joining->settle(nullptr);
    } catch (...) {
        joining->settle(std::current_exception());
        co_return;
    }
    joining.reset();
    // The cores are for the application's threads.
    loop.set_crowded(true);

    const auto close = [](engine* ended) {
        ended->calls_.close();
        ended->muster_.reset();
        ended->is_wanted_ = true;
    };
    const std::unique_ptr<engine, decltype(close)> on_every_exit(this, close);
    scope answers(loop);
    answers.spawn(stand_for_the_threads());
    call::ticket farewell;
    while (!farewell) {
        call_queue::batch next = co_await calls_.take();
        for (call::ticket& each : next.calls) answers.spawn(answer(*self, std::move(each)));
        farewell = std::move(next.last);
    }
    answers.cancel();
    co_await answers.join();
    muster_.reset();
    is_wanted_ = true;
    co_await answer(*self, std::move(farewell));
}

void engine::carry_out(const order& work, duration limit) {
    refuse_own_thread();
    call asked(work, limit);
    calls_.push(call::ticket(&asked));
    asked.wait();
}

void engine::shut_down(const order& farewell, duration limit) {
    refuse_own_thread();
    const std::lock_guard alone(shutting_down_);
    call asked(farewell, limit);
    if (!calls_.push_last(call::ticket(&asked))) return;
    const auto stop = [](engine* ended) {
        ended->is_over_ = true;
        ended->background_.reset();
    };
    const std::unique_ptr<engine, decltype(stop)> on_every_exit(this, stop);
    asked.wait();
}

/// Once the thread has ended, another may have its id.
void engine::refuse_own_thread() const {
    if (std::this_thread::get_id() == own_thread_ && !is_over_)
        throw error(errc::deadlock, "a blocking call cannot be made from the loop's own thread");
}

}  // namespace sideband::threads
