// Usage:  scenario NAME                   as each rank of a job
//         scenario head|rank|tool NAME    one of scenario_launcher.cpp, from that kind of process
//         scenario rpc NAME               one of scenario_rpc.cpp

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <thread>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include "scenario.hpp"

namespace scenario {
namespace {

constexpr sb::tag greeting{1};
constexpr sb::tag never_sent{2};

sb::program own_program(std::string_view name) {
    return sb::program(program_invocation_name, name);
}

void say(std::string_view line) {
    fmt::print("{}\n", line);
    expect(std::fflush(stdout) == 0);
}

void die() { expect(std::raise(SIGKILL) == 0); }

template <class T>
void expect_loss(const sb::result<T>& outcome, sb::name of, int line = __builtin_LINE()) {
    expect_error(outcome, sb::errc::peer_lost, to_string(of), line);
    expect(outcome.error().peer() == of, line);
}

sb::task<> all_pairs(sb::node& self) {
    constexpr int count = 20;
    std::vector<sb::send_request> sends;
    for (int number = 0; number < count; ++number) {
        for (int rank = 0; rank < self.size(); ++rank)
            sends.push_back(self.post_send(self.peer(rank), greeting, sb::pack(number)));
    }
    std::map<sb::name, int> due;
    for (std::size_t i = 0; i < sends.size(); ++i) {
        const sb::message got = co_await self.recv(sb::any_peer, greeting);
        expect(sb::unpack<int>(got) == due[got.source()]++);
    }
    co_await sb::when_all(sends);
}

/// Rank 0 hears from rank 1 and waits for more, rank 2 floods it, and rank 3 never meets it.
sb::task<> killed_peer(sb::node& self) {
    const sb::name victim = self.peer(1);
    if (self.id() == victim) {
        co_await self.recv(self.peer(2), greeting);
        co_await self.send(self.peer(0), greeting, "last words");
        die();
    } else if (self.rank() == 2) {
        const std::string block(std::size_t{64} << 10U, 'x');
        sb::result<> sent;
        while (sent) sent = co_await sb::as_result(self.send(victim, greeting, block));
        expect_loss(sent, victim);
    } else {
        expect_loss(co_await sb::as_result(self.recv(victim, never_sent)), victim);
        expect(self.try_recv(victim, greeting).has_value() == (self.rank() == 0));
        expect_loss(co_await sb::as_result(self.send(victim, greeting, "")), victim);
    }
    say("survived");
}

/// The victim's sockets stay open in its child.
sb::task<> killed_after_fork(sb::node& self) {
    const sb::name victim = self.peer(1);
    if (self.id() == victim) {
        co_await self.send(self.peer(0), greeting, "");
        if (::fork() == 0) ::pause();
        die();
    }
    co_await self.recv(victim, greeting);
    expect_loss(co_await sb::as_result(self.recv(victim, never_sent)), victim);
    say("survived");
}

/// All wait for the last rank, and fail when it has gone.
sb::task<> last_rank_dies(sb::node& self) {
    const sb::name last = self.peer(self.size() - 1);
    if (self.id() != last) {
        co_await self.send(last, greeting, "");
        co_await self.recv(last, never_sent);
    }
    for (int rank = 1; rank < self.size(); ++rank) co_await self.recv(sb::any_peer, greeting);
    die();
}

sb::task<> departures(sb::node& self) {
    if (self.rank() != 0) {
        if (self.rank() != 3) co_await self.send(self.peer(0), greeting, "");
        if (self.rank() == 2) ::_exit(0);
        co_return;
    }
    sb::departure_stream gone = self.departures();
    std::set<int> seen;
    for (int i = 1; i < self.size(); ++i) {
        const sb::name who = co_await gone.next();
        expect(seen.insert(who.rank).second);
        expect(self.try_recv(who, greeting).has_value() == (who.rank != 3));
    }
    expect_error(co_await sb::as_result(gone.next()), sb::errc::peer_lost);
}

sb::task<> wildcard(sb::node& self) {
    if (self.rank() == 1) co_return;
    if (self.rank() == 2) {
        co_await self.recv(self.peer(0), greeting);
        co_return co_await self.send(self.peer(0), greeting, "");
    }
    expect_loss(co_await sb::as_result(self.recv(self.peer(1), greeting)), self.peer(1));
    const auto [got, sent] = co_await sb::when_all(self.recv(sb::any_peer, sb::any_tag),
                                                   self.send(self.peer(2), greeting, ""));
    expect(got.source() == self.peer(2));
    expect_error(co_await sb::as_result(self.recv(sb::any_peer, sb::any_tag)), sb::errc::peer_lost);
}

sb::task<> unknown_names(sb::node& self) {
    for (const sb::name nobody : {self.peer(self.size()), sb::name{77, 0}}) {
        for (int attempt = 0; attempt < 2; ++attempt) {
            expect_error(co_await sb::as_result(self.send(nobody, greeting, "")),
                         sb::errc::addressee_unknown, to_string(nobody));
        }
    }
}

sb::task<> computes_first(sb::node& self) {
    if (self.rank() == 1)
        std::this_thread::sleep_for(*self.loop().settings().handshake_timeout * 5);
    co_await all_pairs(self);
}

sb::task<> forks(sb::node& self) {
    const sb::name other = self.peer(1 - self.rank());
    for (int number = 0; number < 2000; ++number) {
        co_await self.enqueue(other, greeting, sb::pack(number));
        if (number % 500 == 250) {
            // The fourth descriptor is the one that ls reads the list from.
            // NOLINTNEXTLINE(concurrency-mt-unsafe)
            expect(std::system("test $(ls /proc/self/fd | wc -l) = 4") == 0);
            const pid_t child = ::fork();
            if (child == 0) ::_exit(0);
            expect(::waitpid(child, nullptr, 0) == child);
        }
        const sb::message got = co_await self.recv(other, greeting);
        expect(sb::unpack<int>(got) == number);
    }
}

/// Rank 0 waits for rank 1, which is stuck sending to rank 2, which computes. The rest fence.
sb::task<> stuck(sb::node& self) {
    if (self.rank() > 2) co_await self.fence();
    if (self.rank() == 0) {
        co_await self.peek(self.peer(1), greeting);
        co_await self.recv(self.peer(1), never_sent);
    } else if (self.rank() == 1) {
        co_await self.send(self.peer(0), greeting, "abc");
        co_await self.send(self.peer(2), greeting, "hello");
    }
    ::pause();
}

sb::task<> idle(sb::node& self) {
    co_await all_pairs(self);
    say(std::to_string(::getpid()));
    co_await sb::sleep_for(10min);
}

/// Rank 1's host falls silent while the others wait for it. They then carry on among themselves.
sb::task<> outlive_host(sb::node& self) {
    co_await all_pairs(self);
    co_await self.barrier();
    say("ready");
    if (self.rank() == 1) ::pause();
    expect_error(co_await sb::as_result(self.barrier()), sb::errc::peer_lost, "host b");
    expect_error(co_await sb::as_result(self.modex().get(self.peer(1), "never put")),
                 sb::errc::peer_lost, "host b");
    expect_loss(co_await sb::as_result(self.recv(self.peer(1), never_sent)), self.peer(1));
    const auto all = co_await self.allgather("x", sb::group(0, 2, 3));
    expect(all.size() == 3);
    say("survived");
}

sb::task<> family(sb::node& self) {
    if (const auto parent = self.parent()) {
        co_await self.send(*parent, greeting, "");
        co_await self.recv(*parent, greeting);
        co_return;
    }
    expect_error(co_await sb::as_result(self.launcher().launch(sb::program("/no/such/program"))),
                 std::errc::no_such_file_or_directory, "/no/such/program");
    const sb::job children = co_await self.launcher().launch(own_program("family").set_count(2));
    expect_error(co_await sb::as_result(self.recv(children.rank(2), greeting)),
                 sb::errc::addressee_unknown, "has 2 ranks");
    for (int rank = 0; rank < 2; ++rank) co_await self.send(children.rank(rank), greeting, "");
    for (int rank = 0; rank < 2; ++rank) co_await self.recv(children.all(), greeting);
    expect_error(co_await sb::as_result(self.recv(children.all(), greeting)), sb::errc::peer_lost);
    const sb::job_result outcome = co_await children.wait();
    expect(outcome.succeeded());
}

/// Starts the script in $CHILD as a job, and leaves it running.
sb::task<> abandons_child(sb::node& self) {
    co_await self.launcher().launch(sb::program("sh", "-c", "eval \"$CHILD\""));
}

/// Leaves while a child reads what it pushes, which is $WORDS so far.
sb::task<> abandons_push(sb::node& self) {
    sb::job_spec spec(sb::program("sh", "-c", "echo \"$(cat).\""));
    spec.input_rank = 0;
    const sb::job child = co_await self.launcher().launch(spec);
    const std::string_view words = std::getenv("WORDS");  // NOLINT(concurrency-mt-unsafe)
    std::array<int, 2> ends{};
    expect(::pipe(ends.data()) == 0);
    expect(::write(ends[1], words.data(), words.size()) == std::ssize(words));
    const sb::iof::route pushed = co_await self.iof().push(ends[0], child.all());
    while (pushed.bytes_moved() != words.size()) co_await sb::sleep_for(1ms);
}

sb::task<> run_children(sb::node& self, sb::departure_stream& gone, int count) {
    for (int i = 0; i < count; ++i) {
        const sb::job child = co_await self.launcher().launch(sb::program("true"));
        const sb::name next = co_await gone.next();
        expect(next == child.rank(0));
        co_await child.wait();
    }
}

/// No stream misses a departure or repeats one, though the rank forgets it.
sb::task<> many_children(sb::node& self) {
    sb::departure_stream gone = self.departures();
    std::optional slow = self.departures();
    const sb::job kept = co_await self.launcher().launch(sb::program("true"));
    co_await gone.next();
    co_await run_children(self, gone, 100);
    for (sb::job_id job = kept.id(); job <= kept.id() + 100; ++job) {
        const sb::name next = co_await slow->next();
        expect(next.job == job);
    }
    slow.reset();
    expect_loss(co_await sb::as_result(self.recv(kept.rank(0), never_sent)), kept.rank(0));

    const std::size_t bytes = heap_bytes();
    co_await run_children(self, gone, 400);
    expect(heap_bytes() < bytes + (std::size_t{400} * 32));
    const sb::name forgotten{kept.id() + 1, 0};
    expect_error(co_await sb::as_result(self.recv(forgotten, never_sent)), sb::errc::peer_lost,
                 "has finished");
}

sb::task<> alone(sb::node& self) {
    expect(self.rank() == 0 && self.size() == 1 && !self.parent());
    co_await self.launcher().jobs();
}

sb::task<> as_rank(sb::node& self, std::string_view name) {
    const std::map<std::string_view, sb::task<> (*)(sb::node&)> scenarios{
        {"all_pairs", all_pairs},
        {"killed_peer", killed_peer},
        {"killed_after_fork", killed_after_fork},
        {"last_rank_dies", last_rank_dies},
        {"departures", departures},
        {"wildcard", wildcard},
        {"unknown_names", unknown_names},
        {"computes_first", computes_first},
        {"forks", forks},
        {"stuck", stuck},
        {"idle", idle},
        {"outlive_host", outlive_host},
        {"family", family},
        {"abandons_child", abandons_child},
        {"abandons_push", abandons_push},
        {"many_children", many_children},
        {"alone", alone}};
    return scenarios.at(name)(self);
}

int dispatch(const std::vector<std::string_view>& words) {
    if (words.size() == 1) return sb::run(as_rank, words[0]);
    const std::string_view name = words.at(1);
    if (words[0] == "rank")
        return sb::run([&](sb::node& self) { return use_launcher(self.launcher(), name); });
    sb::io::loop loop;
    if (words[0] == "rpc") {
        loop.run(use_rpc(loop, name));
    } else if (words[0] == "tool") {
        sb::launcher launcher(loop, sb::launch::session::list(loop).at(0));
        loop.run(use_launcher(launcher, name));
    } else {
        sb::launcher launcher(loop);
        loop.run(use_launcher(launcher, name));
    }
    return 0;
}

}  // namespace
}  // namespace scenario

int main(int count, char** arguments) try {
    return scenario::dispatch({arguments + 1, arguments + count});
} catch (const std::exception& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    return 1;
}
