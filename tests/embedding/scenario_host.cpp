// Programs that own their main loop, their signals and their output.
#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <functional>
#include <thread>
#include <vector>

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <sideband/io/stepped_loop.hpp>

#include "check.hpp"

namespace scenario {
namespace {

using enum sb::errc;
using sb::io::stepped_loop;

constexpr sb::tag label{1};
constexpr int patience_ms = 50'000;

bool is_readable(const stepped_loop& watched, int within_ms) {
    pollfd asked{watched.descriptor(), POLLIN, 0};
    return ::poll(&asked, 1, within_ms) == 1;
}

/// Steps only at an edge, and once for each, which is the least that a host may do.
void drive(const std::vector<stepped_loop*>& loops) {
    const int set = ::epoll_create1(EPOLL_CLOEXEC);
    for (stepped_loop* each : loops) {
        epoll_event wanted{.events = EPOLLIN | EPOLLET, .data = {.ptr = each}};
        ::epoll_ctl(set, EPOLL_CTL_ADD, each->descriptor(), &wanted);
    }
    while (std::ranges::any_of(loops, &stepped_loop::has_tasks)) {
        epoll_event got{};
        expect(::epoll_wait(set, &got, 1, patience_ms) == 1);
        static_cast<stepped_loop*>(got.data.ptr)->step();
    }
    ::close(set);
}

sb::task<> sleep_then(sb::duration span, std::function<void()> act) {
    co_await sb::sleep_for(span);
    act();
}

void stepping() {
    stepped_loop guest;
    expect_text(guest.loop().backend().name(), "epoll");

    // A step does not wait for a timer, and the descriptor is then quiet.
    sb::fiber& sleeper = guest.spawn(sleep_then(1h, [] { expect(false); }));
    expect(is_readable(guest, patience_ms));
    guest.step();
    expect(guest.has_tasks() && !is_readable(guest, 20));
    sleeper.cancel();
    guest.wake();
    drive({&guest});

    const sb::time_point due = guest.loop().now() + 5ms;
    guest.spawn(sleep_then(5ms, [&] { expect(guest.loop().now() >= due); }));
    std::thread([&] { drive({&guest}); }).join();

    // A task that is always ready gets one turn a step, and outlives another's failure.
    bool is_enough = false;
    const auto busy = [&]() -> sb::task<> {
        while (!is_enough) co_await sb::yield();
    };
    guest.spawn(busy());
    guest.spawn(sleep_then(1ms, [&] { guest.step(); }));
    expect_throw([&] { drive({&guest}); }, invalid_argument, "its own tasks");
    expect(guest.has_tasks());
    is_enough = true;
    drive({&guest});

    expect_throw([&] { guest.loop().while_torn_down([] {}); }, not_supported, "main loop");
}

/// A rank that is parked for a checkpoint has paused its loop.
void spawning_while_parked() {
    stepped_loop guest;
    std::string begun;
    const auto note = [&](char letter) -> sb::task<> {
        begun += letter;
        co_return;
    };
    for (int checkpoint = 0; checkpoint < 2; ++checkpoint) {
        begun.clear();
        guest.step();
        guest.loop().pause();
        for (const char letter : {'a', 'b'}) {
            guest.spawn(note(letter));
            guest.step();
        }
        expect_text(begun, "");
        guest.loop().unpause();
        guest.spawn(note('c'));
        drive({&guest});
        expect_text(begun, "abc");
    }
}

/// Small messages in turn, so that each finds its receiver idle, and then more than a link holds.
sb::task<> converse(sb::endpoint& self, sb::name other) {
    for (int round = 0; round < 200; ++round) {
        if (self.id() < other) co_await self.send(other, label, sb::pack(round));
        const sb::message got = co_await self.recv(other, label);
        expect(sb::unpack<int>(got) == round);
        if (other < self.id()) co_await self.send(other, label, sb::pack(round));
    }
    const std::string large(std::size_t{8} << 20U, 'x');
    co_await self.send(other, label, large);
    const sb::message got = co_await self.recv(other, label);
    expect(got.text() == large);
}

void stepped_ranks() {
    stepped_loop guest;
    const auto live = [&]() -> sb::task<> {
        const std::unique_ptr<sb::node> self = co_await sb::node::join(guest.loop());
        co_await self->barrier();
        co_await converse(*self, self->peer(self->rank() ^ 1));
        co_await self->barrier();
        co_await self->leave();
    };
    guest.spawn(live());
    drive({&guest});
}

/// The main loop spawns each step of a ring, until there is a file `stop`. At every point, each
/// rank has a message that it has yet to receive.
void stepped_checkpoints() {
    stepped_loop guest;
    const std::unique_ptr<sb::node> self = guest.run(sb::node::join(guest.loop()));
    const sb::name next = self->peer((self->rank() + 1) % self->size());
    int step = 0;
    self->cr().protect("step", step);
    if (guest.run(self->cr().resume_point()) == sb::cr::start::fresh) {
        guest.run([&]() -> sb::task<> { co_await self->send(next, label, sb::pack(step)); }());
        fmt::print(stderr, "running\n");
    }
    bool is_over = false;
    const auto advance = [&]() -> sb::task<> {
        co_await self->cr().quiesce_point();
        const sb::message got = co_await self->recv(sb::any_peer, label);
        expect(sb::unpack<int>(got) == step++);
        const sb::shared_bytes word =
            co_await self->broadcast(0, sb::pack(std::filesystem::exists("stop")));
        is_over = sb::unpack<bool>(word);
        if (!is_over) co_await self->send(next, label, sb::pack(step));
    };
    while (!is_over) {
        guest.spawn(advance());
        drive({&guest});
    }
    fmt::print("rank {} is in step\n", self->rank());
    guest.run(self->leave());
}

void two_loops() {
    stepped_loop one;
    stepped_loop other;
    const sb::secret key = sb::secret::generate();
    sb::endpoint first(one.loop(), {1, 0}, key, "127.0.0.1:0");
    sb::endpoint second(other.loop(), {1, 1}, key, "127.0.0.1:0");
    first.set_contact(second.contact());
    second.set_contact(first.contact());
    one.spawn(converse(first, second.id()));
    other.spawn(converse(second, first.id()));
    drive({&one, &other});
}

/// Each signal's handler, and whether this thread blocks it.
std::vector<std::pair<void (*)(int), int>> signal_state() {
    sigset_t blocked;
    ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    std::vector<std::pair<void (*)(int), int>> all;
    for (int number = 1; number <= SIGRTMAX; ++number) {
        struct sigaction present{};
        ::sigaction(number, nullptr, &present);
        all.emplace_back(present.sa_handler, ::sigismember(&blocked, number));
    }
    return all;
}

/// Writes to a peer that has gone without a word, as if it had crashed.
sb::task<> lose_a_peer(sb::io::loop& loop) {
    const sb::secret key = sb::secret::generate();
    sb::endpoint self(loop, {1, 0}, key, "127.0.0.1:0");
    std::optional<sb::endpoint> peer(std::in_place, loop, sb::name{1, 1}, key, "127.0.0.1:0");
    const sb::name other = peer->id();
    self.set_contact(peer->contact());
    co_await self.send(other, label, "first");
    co_await peer->recv(self.id(), label);
    peer.reset();
    const std::string large(std::size_t{1} << 20U, 'x');
    sb::result<> sent;
    while (sent) sent = co_await sb::as_result(self.send(other, label, large));
    expect_error(sent, peer_lost);
}

/// Launches a job that fails, and whose output goes to a pipe that has no reader.
sb::task<> launch_into_a_closed_pipe(sb::io::loop& loop) {
    std::array<int, 2> ends{};
    sb::launcher launcher(loop);
    expect(::pipe(ends.data()) == 0);
    const sb::job_spec spec(sb::program("sh", "-c", "echo unread; exit 3"));
    const sb::job job = co_await launcher.create(spec);
    const sb::iof::route output =
        co_await launcher.iof().pull(job.all(), sb::iof::stream::out, ends[1]);
    for (const int each : ends) ::close(each);
    co_await job.start();
    expect_error(co_await sb::as_result(output.done()), std::errc::broken_pipe);
    co_await launcher.shutdown();
}

/// Its test gives it a standard error that nobody reads, or checks that nothing is written there.
void good_guest() {
    static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
    const auto before = signal_state();
    sb::io::loop loop;
    const std::unique_ptr<sb::node> self = loop.run(sb::node::join(loop));
    loop.log(sb::layer::io, sb::log_level::warn, "only if asked for");
    loop.run(lose_a_peer(loop));
    loop.run(launch_into_a_closed_pipe(loop));
    expect(signal_state() == before);
    loop.run(self->leave());
    fmt::print("still here\n");
}

void name_backend() {
    const sb::io::loop loop;
    const std::error_code refusal = loop.backend().ring_refusal();
    fmt::print("{}{}\n", loop.backend().name(), refusal ? ": " + refusal.message() : "");
}

}  // namespace
}  // namespace scenario

int main(int /*count*/, char** words) {
    using namespace scenario;
    return run_named(words[1], {{"stepping", stepping},
                                {"stepped_ranks", stepped_ranks},
                                {"spawning_while_parked", spawning_while_parked},
                                {"stepped_checkpoints", stepped_checkpoints},
                                {"two_loops", two_loops},
                                {"good_guest", good_guest},
                                {"backend", name_backend}});
}
