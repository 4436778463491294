#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include <sideband/core/combine.hpp>
#include <sideband/core/condition.hpp>
#include <sideband/io/simulated_backend.hpp>

#include "support/expect.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using enum sb::errc;

void simulate(sb::task<> (*body)()) {
    sb::io::loop loop(sb::io::simulated_backend::make());
    run(loop, body());
}

sb::task<int> at_once(int value) { co_return value; }

sb::task<int> after(sb::duration pause, int value) {
    co_await sb::sleep_for(pause);
    co_return value;
}

sb::task<int> fail_after(sb::duration pause) {
    co_await sb::sleep_for(pause);
    throw sb::error(not_found, "nothing there");
}

/// Waits until it is cancelled, and then counts itself in `ended`.
sb::task<> linger(int& ended) {
    co_await fails(sb::sleep_until(sb::never), cancelled);
    ++ended;
}

sb::task<int> descend(int depth) {
    if (depth == 0) co_return 0;
    co_return 1 + co_await descend(depth - 1);
}

/// Counts its living copies, so that a second destruction shows.
class counted {
public:
    explicit counted(int& alive) : alive_(&alive) { ++*alive_; }
    counted(const counted& other) : counted(*other.alive_) {}
    counted& operator=(const counted&) = delete;
    ~counted() { --*alive_; }

private:
    int* alive_;
};

sb::task<counted> pass_on(counted item) {
    co_await sb::yield();
    co_return item;
}

}  // namespace

TEST_CASE("a task starts when it is awaited, and gives its value or its exception") {
    simulate([]() -> sb::task<> {
        bool started = false;
        const auto body = [&]() -> sb::task<std::unique_ptr<int>> {
            started = true;
            co_return std::make_unique<int>(7);
        };
        auto work = body();
        co_await sb::yield();
        CHECK(!started);
        const auto value = co_await work;
        CHECK(*value == 7);

        const auto failed = co_await sb::as_result(fail_after(1ms));
        CHECK(!failed);
        throws([&] { return *failed; }, not_found, "nothing there");
    });
}

TEST_CASE("exceptions that are not errors pass through as_result and the loop") {
    sb::io::loop loop(sb::io::simulated_backend::make());
    const auto buggy = []() -> sb::task<> {
        co_await sb::yield();
        throw std::logic_error("a bug");
    };
    const auto body = [&]() -> sb::task<bool> {
        co_return (co_await sb::as_result(sb::with_timeout(buggy(), 1s))).has_value();
    };
    CHECK_THROWS_AS(loop.run(body()), std::logic_error);
}

TEST_CASE("a million ready awaits and a deep chain need no stack") {
    simulate([]() -> sb::task<> {
        int total = 0;
        for (int i = 0; i < 1'000'000; ++i) total += co_await at_once(1);
        CHECK(total == 1'000'000);
        const int depth = co_await descend(100'000);
        CHECK(depth == 100'000);
    });
}

TEST_CASE("awaits that are always ready let timers run") {
    simulate([]() -> sb::task<> {
        bool rang = false;
        const auto alarm = [&]() -> sb::task<> {
            co_await sb::sleep_for(1ms);
            rang = true;
        };
        const auto busy = [&](auto ready) -> sb::task<> {
            for (int i = 0; i < 1'000'000 && !rang; ++i) std::ignore = co_await ready();
            CHECK(std::exchange(rang, false));
        };
        co_await sb::when_all(alarm(), busy([] { return at_once(1); }));
        co_await sb::when_all(alarm(), busy([] { return sb::as_result(at_once(1)); }));
    });
}

TEST_CASE("an awaited task starts before anything else runs") {
    simulate([]() -> sb::task<> {
        int turns = 0;
        const auto count_turns = [&]() -> sb::task<> {
            for (;; ++turns) co_await sb::yield();
        };
        const auto look = [&]() -> sb::task<int> { co_return turns; };
        const auto compare = [&]() -> sb::task<int> {
            int missed = 0;
            while (turns < 10) {
                const int before = turns;
                const int seen = co_await look();
                missed += seen - before;
            }
            co_return missed;
        };
        const auto outcomes = co_await sb::race(compare(), count_turns());
        CHECK(*std::get<0>(outcomes) == 0);
    });
}

TEST_CASE("when_all gives every value, or cancels the rest and throws the first failure") {
    simulate([]() -> sb::task<> {
        const auto all = co_await sb::when_all(after(2ms, 1), sb::yield(), at_once(3));
        CHECK(all == std::tuple(1, std::monostate(), 3));

        std::vector<sb::task<int>> tasks;
        for (const int each : {3, 1, 2}) tasks.push_back(after(each * 1ms, each));
        const std::vector<int> values = co_await sb::when_all(std::move(tasks));
        CHECK(values == std::vector{3, 1, 2});

        int ended = 0;
        co_await fails(sb::when_all(linger(ended), fail_after(1ms), linger(ended)), not_found);
        CHECK(ended == 2);
    });
}

TEST_CASE("a race cancels its losers, and discards no result") {
    simulate([]() -> sb::task<> {
        const auto clear = co_await sb::race(after(1s, 1), after(1ms, 2));
        CHECK(std::get<0>(clear).code() == cancelled);
        CHECK(*std::get<1>(clear) == 2);

        const auto tied = co_await sb::race(at_once(1), at_once(2));
        CHECK(*std::get<0>(tied) + *std::get<1>(tied) == 3);

        const auto mixed = co_await sb::race(fail_after(1ms), sb::shield(after(2ms, 2)));
        CHECK(std::get<0>(mixed).code() == not_found);
        CHECK(*std::get<1>(mixed) == 2);

        co_await fails(sb::race(after(1s, 1), fail_after(1ms)), not_found);
    });
}

TEST_CASE("a timeout cancels, waits, and keeps a result that came anyway") {
    simulate([]() -> sb::task<> {
        co_await fails(sb::with_timeout(after(1s, 1), 250ms), timed_out, "250ms");
        co_await fails(sb::with_timeout(fail_after(1ms), 1s), not_found);
        co_await fails(sb::with_timeout(sb::sleep_for(1s), -1s), timed_out);
        co_await fails(sb::with_timeout(sb::with_timeout(after(1s, 1), 1h), 1ms), timed_out, "1ms");

        int total = co_await sb::with_timeout(after(1ms, 1), std::chrono::hours::max());
        total += co_await sb::with_timeout(sb::shield(after(1s, 2)), 1ms);
        total += co_await sb::with_timeout(at_once(4), 0s);
        CHECK(total == 7);
    });
}

TEST_CASE("cancellation is inherited and permanent, except behind a shield") {
    simulate([]() -> sb::task<> {
        int ended = 0;
        const auto body = [&]() -> sb::task<> {
            co_await sb::when_all(linger(ended), sb::with_timeout(linger(ended), 1h));
            co_await fails(sb::yield(), cancelled);
            co_await fails(after(1ms, 1), cancelled);
            ended += co_await sb::shield(after(1s, 10));
        };
        co_await sb::with_timeout(body(), 1ms);
        CHECK(ended == 12);
    });
}

TEST_CASE("a scope joins its children on every exit") {
    simulate([]() -> sb::task<> {
        int ended = 0;
        const auto finish = [&]() -> sb::task<> { ended += co_await after(1s, 1); };
        const int value = co_await sb::with_scope([&](sb::scope& children) -> sb::task<int> {
            children.spawn(finish());
            co_return 5;
        });
        CHECK(value + ended == 6);

        const auto throwing = [&](sb::scope& children) -> sb::task<> {
            children.spawn(linger(ended));
            co_await fail_after(1ms);
        };
        co_await fails(sb::with_scope(throwing), not_found);
        CHECK(ended == 2);

        const auto waiting = [&](sb::scope& children) -> sb::task<> {
            children.spawn(linger(ended));
            co_await sb::sleep_for(1h);
        };
        co_await fails(sb::with_timeout(sb::with_scope(waiting), 1ms), timed_out);
        CHECK(ended == 3);
    });
}

TEST_CASE("a scope that cancels itself ends without failing") {
    simulate([]() -> sb::task<> {
        int ended = 0;
        const auto cancel_all = [&](sb::scope& children) -> sb::task<> {
            children.spawn(linger(ended));
            children.cancel();
            children.spawn(linger(ended));
            co_await linger(ended);
        };
        co_await sb::with_scope(cancel_all);
        CHECK(ended == 3);

        // Here the cancelling is done on another fiber, before the body waits for that.
        co_await sb::with_scope([&](sb::scope& children) -> sb::task<> {
            co_await sb::with_timeout(cancel_all(children), 1h);
        });
        CHECK(ended == 6);
    });
}

TEST_CASE("what a destroyed task was waiting for can still end") {
    sb::io::loop loop(sb::io::simulated_backend::make());
    sb::condition changed;
    const auto wait = [&]() -> sb::task<> { co_await changed.wait(); };
    auto named_operation = changed.wait();
    sb::task<> named_task = wait();
    const auto await_operation = [&]() -> sb::task<> {
        co_await sb::when_all(named_operation, wait());
    };
    const auto await_task = [](sb::task<>& other) -> sb::task<> { co_await other; };
    throws([&] { loop.run(await_operation()); }, deadlock);
    throws([&] { loop.run(await_task(named_task)); }, deadlock);
    changed.notify_all();
    CHECK(named_operation.ended());
    CHECK(loop.run(after(1ms, 1)) == 1);
}

TEST_CASE("a condition wakes waiters in order, and fails them when it is destroyed") {
    simulate([]() -> sb::task<> {
        auto changed = std::make_unique<sb::condition>();
        std::string order;
        const auto wait = [&](char mark) -> sb::task<> {
            co_await changed->wait();
            order += mark;
        };
        const auto notify = [&]() -> sb::task<> {
            co_await sb::sleep_for(1ms);
            changed->notify_one();
            co_await sb::sleep_for(1ms);
            order += '-';
            changed->notify_all();
        };
        co_await fails(sb::with_timeout(wait('x'), 1ms), timed_out);
        co_await sb::when_all(wait('a'), wait('b'), wait('c'), notify());
        CHECK(order == "a-bc");

        const auto destroy = [&]() -> sb::task<> {
            co_await sb::sleep_for(1ms);
            changed.reset();
        };
        co_await fails(sb::when_all(wait('x'), destroy()), closed);
    });
}

// GCC 12 miscompiles near relatives of these calls; each is the form that the API relies on.

TEST_CASE("temporaries in an await are destroyed once") {
    simulate([]() -> sb::task<> {
        int alive = 0;
        co_await pass_on(counted(alive));
        co_await sb::with_timeout(pass_on(counted(alive)), 1s);
        co_await sb::when_all(pass_on(counted(alive)), sb::as_result(pass_on(counted(alive))));
        co_await sb::race(pass_on(counted(alive)), sb::sleep_for(1s));
        CHECK(alive == 0);

        const auto named = [kept = counted(alive)](sb::scope& /*unused*/) -> sb::task<> {
            co_await pass_on(kept);
        };
        co_await sb::with_scope(named);
        CHECK(alive == 1);
    });
}

TEST_CASE("trivially copyable options can be temporaries in an await") {
    struct options {
        int first = 1;
        sb::duration second = 2ns;
    };
    simulate([]() -> sb::task<> {
        const auto sum = [](options given) -> sb::task<sb::duration> {
            co_await sb::yield();
            co_return (given.first * 1ns) + given.second;
        };
        const sb::duration total = co_await sum({.first = 5});
        CHECK(total == 7ns);
    });
}

TEST_CASE("an operation that has a name is awaited in place") {
    simulate([]() -> sb::task<> {
        auto plain = sb::sleep_for(1ms);
        co_await plain;
        CHECK(plain.ended());

        auto wrapped = sb::sleep_for(1s);
        co_await fails(sb::with_timeout(wrapped, 1ms), timed_out);
        CHECK(wrapped.failure() != nullptr);
    });
}

}  // namespace test
