// Output and input across a checkpoint.
#include <array>
#include <iostream>
#include <latch>
#include <thread>

#include <fcntl.h>
#include <unistd.h>

#include "scenarios.hpp"

namespace scenario {
namespace {

namespace cr = sb::cr;

/// Prints as the halo exchange does, but into the buffer of `std::cout`. Another thread has the
/// lock of `stdin`, as if it were reading.
sb::task<> buffered(sb::node& self) {
    std::ios::sync_with_stdio(false);
    std::latch locked(1);
    const std::jthread reader([&locked](const std::stop_token& stop) {
        ::flockfile(stdin);
        locked.count_down();
        while (!stop.stop_requested()) std::this_thread::sleep_for(1ms);
        ::funlockfile(stdin);
    });
    locked.wait();
    int step = 0;
    self.cr().protect("step", step);
    std::cout << "set-up\n";
    co_await begin(self);
    while (step < 6) {
        std::cout << step++ << '\n';
        if (step == 3) co_await self.cr().checkpoint();
    }
    std::cout << "done\n" << std::flush;
}

/// Rank 0 has a sink, to which rank 1 pushes in the middle of a checkpoint, and a source.
sb::task<> routes(sb::node& self) {
    const sb::iof::stream in{7};
    const sb::iof::stream out{8};
    std::array<std::array<int, 2>, 2> pipes{};
    for (auto& each : pipes) expect(::pipe2(each.data(), O_NONBLOCK) == 0);
    const auto [from_sink, sink] = pipes[0];
    const auto [source, to_source] = pipes[1];
    const auto put = [end = to_source](char letter) { expect(::write(end, &letter, 1) == 1); };
    const auto has_input = [end = from_sink] {
        char letter = 0;
        return ::read(end, &letter, 1) == 1;
    };
    const auto push = [&, end = source](sb::occasion /*when*/) -> sb::task<> {
        put('i');
        const sb::iof::route pushed = co_await self.iof().push(end, self.peer(0), in);
        while (pushed.bytes_moved() == 0) co_await sb::sleep_for(1ms);
    };
    const auto expect_no_input = [&](sb::occasion /*when*/) -> sb::task<> {
        // The answer comes behind whatever the head has sent to the sink.
        co_await self.iof().flush(self.id());
        expect(!has_input());
    };
    std::optional<sb::iof::subscription> output;
    if (self.rank() == 0) {
        co_await self.iof().publish(self.id(), in, sb::iof::role::sink, sink);
        co_await self.iof().publish(self.id(), out, sb::iof::role::source, source);
        self.cr().on(cr::place::before_resume, expect_no_input);
    } else {
        output.emplace(co_await self.iof().subscribe(self.peer(0), out));
        self.cr().on(cr::place::after_quiesce, push);
    }
    co_await begin(self);
    co_await self.barrier();
    if (self.rank() == 0) put('a');
    co_await self.cr().checkpoint();
    if (self.rank() == 0) {
        put('b');
        while (!has_input()) co_await sb::sleep_for(1ms);
    } else {
        for (const char* expected : {"a", "b"}) {
            const std::optional<sb::iof::chunk> next = co_await output->next();
            expect_text(next.value().text(), expected);
        }
    }
    co_await self.barrier();
}

}  // namespace

catalogue stream_scenarios() { return {{"buffered", buffered}, {"routes", routes}}; }

}  // namespace scenario
