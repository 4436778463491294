// Programs on `threaded_node`. This is also built with ThreadSanitizer.
#include <algorithm>
#include <array>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <sideband/threaded_node.hpp>

#include "check.hpp"

namespace scenario {
namespace {

using enum sb::errc;

constexpr sb::tag spare{99};

/// A barrier, or a latch.
class gate {
public:
    explicit gate(int parties) : parties_(parties) {}

    /// Gives the round that this arrival belongs to.
    int arrive() {
        const std::lock_guard lock(guard_);
        changed_.notify_all();
        return arrivals_++ / parties_;
    }

    void wait(int round = 0) {
        std::unique_lock lock(guard_);
        changed_.wait(lock, [&] { return arrivals_ / parties_ > round; });
    }

    void meet() { wait(arrive()); }

private:
    int parties_;
    int arrivals_ = 0;
    std::mutex guard_;
    std::condition_variable changed_;
};

/// Runs `body(index)` on that many threads. A failure ends the process, since the others may be
/// waiting for the thread that had it.
template <class Body>
void on_threads(std::uint32_t count, Body body) {
    std::vector<std::jthread> threads(count);
    for (std::uint32_t i = 0; i < count; ++i) threads[i] = std::jthread(body, i);
}

sb::name neighbour(const sb::threaded_node& self, int offset) {
    return self.peer((self.rank() + self.size() + offset) % self.size());
}

void exchange_on_threads(sb::threaded_node& self) {
    self.put("rank", sb::pack(self.rank()));
    self.fence();
    on_threads(4, [&](std::uint32_t thread) {
        expect(sb::unpack<int>(self.get(neighbour(self, 1), "rank")) == neighbour(self, 1).rank);
        for (int round = 0; round < 100; ++round) {
            const std::string sent(round % 25 == 0 ? 300'000 : round, static_cast<char>(round));
            std::string got(sent.size(), '?');
            self.send(neighbour(self, 1), sb::tag{thread}, sent);
            self.recv_into(neighbour(self, -1), sb::tag{thread},
                           std::as_writable_bytes(std::span(got)));
            expect(got == sent);
        }
    });
    self.barrier();
}

void exchange() {
    sb::threaded_node self;
    exchange_on_threads(self);
    self.leave();
}

void calls() {
    sb::threaded_node self;
    expect(self.call([](sb::node& own) { return own.size(); }) == 1);
    const auto slowly = [](sb::node& /*unused*/) -> sb::task<std::unique_ptr<int>> {
        co_await sb::sleep_for(1ms);
        co_return std::make_unique<int>(7);
    };
    expect(*self.call(slowly) == 7);
    try {
        self.call([](sb::node& /*unused*/) { throw 42; });
        expect(false);
    } catch (int thrown) {
        expect(thrown == 42);
    }
    expect_throw([&] { self.call([&](sb::node& /*unused*/) { self.barrier(); }); }, deadlock);
    expect_throw([&] { self.call([&](sb::node& /*unused*/) { self.leave(); }); }, deadlock);
    expect_throw([&] { self.get(self.id(), "missing"); }, not_found);

    // One that times out consumes nothing, and one that need not wait needs no time.
    expect_throw([&] { self.recv(self.id(), spare, 2ms); }, timed_out, "2ms");
    self.send(self.id(), spare, "late");
    expect_text(self.recv(self.id(), spare, 0s).text(), "late");
}

void shut_down() {
    std::optional<sb::threaded_node> self(std::in_place);
    sb::registered_thread late = self->register_thread();
    gate waiting(3);
    const auto wait_for_ever = [&](sb::node& own) {
        waiting.arrive();
        return own.recv(own.id(), spare);
    };
    on_threads(6, [&](std::uint32_t thread) {
        if (thread < 3) return expect_throw([&] { self->call(wait_for_ever); }, closed, "has left");
        const auto call_for_ever = [&] {
            for (;;) self->put("busy", "yes");
        };
        if (thread == 3) return expect_throw(call_for_ever, closed);
        waiting.wait();
        self->leave();
    });
    expect_throw([&] { self->fence(); }, closed);
    self.reset();
    expect_throw([&] { late.quiesce_point(); }, closed);

    // Being destroyed releases a caller too.
    sb::threaded_node& next = self.emplace();
    gate asleep(1);
    const std::jthread caller([&] {
        const auto sleep = [&](sb::node& /*unused*/) {
            asleep.arrive();
            return sb::sleep_for(1h);
        };
        expect_throw([&] { next.call(sleep); }, closed);
    });
    asleep.wait();
    self.reset();
}

/// Rank 0's owner destroys its node as soon as another thread's `leave` has woken it.
void leave_from_another_thread() {
    const std::string large(std::size_t{16} << 20U, 'x');
    std::jthread leaver;
    sb::threaded_node self;
    if (self.rank() == 1) return expect(self.recv(self.peer(0), spare).text() == large);
    const auto enqueue_and_wait = [&](sb::node& own) -> sb::task<> {
        co_await own.enqueue(own.peer(1), spare, large);
        leaver = std::jthread([&] { self.leave(); });
        co_await sb::sleep_for(1h);
    };
    expect_throw([&] { self.call(enqueue_and_wait); }, closed);
}

/// Rank 1 makes no call from the moment that it has posted until rank 0 has heard its answer.
void progress() {
    sb::threaded_node self;
    const std::string large(std::size_t{16} << 20U, 'x');
    if (self.rank() == 0) {
        self.send(self.peer(1), spare, large);
        expect(self.recv(self.peer(1), spare).text() == large);
        std::filesystem::create_directory("heard");
        return;
    }
    std::optional<sb::send_request> posted;
    self.call([&](sb::node& own) { posted = own.post_send(own.peer(0), spare, large); });
    while (!std::filesystem::exists("heard")) std::this_thread::yield();
    self.call([&](sb::node& /*unused*/) { posted.reset(); });
    expect(self.recv(self.peer(0), spare).size() == large.size());
}

/// Three ranks of one job, and a job of one, all in this process.
void several_nodes() {
    constexpr int size = 3;
    sb::threaded_node apart;
    gate turn(size);
    std::array<sb::bytes_view, size> shown;
    on_threads(size, [&](std::uint32_t rank) {
        const auto gather = [&, own = std::this_thread::get_id()](sb::bytes_view mine,
                                                                  sb::writable_bytes all) {
            expect(std::this_thread::get_id() == own);
            shown[rank] = mine;
            turn.meet();
            for (auto next = all.begin(); const sb::bytes_view each : shown)
                next = std::ranges::copy(each, next).out;
            turn.meet();
        };
        sb::threaded_node self(sb::rendezvous(static_cast<int>(rank), size, gather));
        exchange_on_threads(self);
        self.leave();
    });
    exchange_on_threads(apart);

    const auto join_by = [](const sb::rendezvous::all_gather& gather) {
        const sb::threaded_node self(sb::rendezvous(0, 1, gather));
    };
    const auto fail = [](sb::bytes_view /*mine*/, sb::writable_bytes /*all*/) {
        throw sb::error(conflict, "the application's own");
    };
    expect_throw([&] { join_by(nullptr); }, invalid_argument);
    expect_throw([&] { join_by(fail); }, conflict, "own");
}

/// Workers that go in step with each other and with the next rank's, and a server that idles in a
/// receive. Each message says which step it is of, so one that is lost or repeated shows. They go
/// on until there is a file `stop`.
class lockstep {
public:
    explicit lockstep(bool cooperates) {
        if (!cooperates) return;
        self_.protect("state", state_);
        self_.protect("ballast", ballast_);
        if (self_.resume_point() == sb::cr::start::fresh) ballast_.assign(ballast_size, 'b');
        expect(ballast_ == std::string(ballast_size, 'b'));
        for (auto& each : registered_) each.emplace(self_.register_thread());
    }

    void run() {
        on_threads(workers + 1, [this](std::uint32_t thread) {
            thread < workers ? work(thread) : serve();
            registered_[thread].reset();
        });
        for (const int each : state_.steps) expect(each == state_.served);
        self_.barrier();
        fmt::print("rank {} is in step\n", self_.rank());
    }

private:
    static constexpr std::uint32_t workers = 3;
    static constexpr sb::tag request{workers};
    static constexpr std::size_t ballast_size = 5'000'001;  ///< Several blocks of a file.

    void work(std::uint32_t thread) {
        // The C library knows its owner by the kernel's id.
        std::recursive_mutex own;
        const std::lock_guard held(own);
        thread_local std::uint32_t known_as = 0;
        known_as = thread;
        std::vector<std::string> litter(64);
        for (int& step = state_.steps[thread]; !is_over_; ++step) {
            if (registered_[thread]) registered_[thread]->quiesce_point();
            for (std::string& each : litter) each = std::string(2'000 + (step % 100), 'x');
            self_.send(neighbour(self_, 1), sb::tag{thread}, sb::pack(step));
            expect(sb::unpack<int>(self_.recv(neighbour(self_, -1), sb::tag{thread})) == step);
            expect(known_as == thread && std::unique_lock(own, std::try_to_lock).owns_lock());
            turn_.meet();
            if (thread == 0) lead(step);
            turn_.meet();
        }
    }

    void lead(int step) {
        if (step == 10) fmt::print(stderr, "running\n");
        const bool is_seen = std::filesystem::exists("stop");
        is_over_ = sb::unpack<bool>(
            self_.call([&](sb::node& own) { return own.broadcast(0, sb::pack(is_seen)); }));
        self_.send(neighbour(self_, 1), request, sb::pack(step, is_over_));
    }

    void serve() {
        const auto next = [this](sb::node& own) { return own.recv(neighbour(self_, -1), request); };
        for (bool is_last = false; !is_last; ++state_.served) {
            auto& own = registered_[workers];
            int step = 0;
            std::tie(step, is_last) =
                sb::unpack<int, bool>(own ? own->quiesce_point(next) : self_.call(next));
            expect(step == state_.served);
        }
    }

    struct counts {
        std::array<int, workers> steps{};
        int served = 0;
    };

    sb::threaded_node self_;
    counts state_;
    std::string ballast_;
    std::array<std::optional<sb::registered_thread>, workers + 1> registered_;
    bool is_over_ = false;
    gate turn_{workers};
};

/// One thread has points, and the other has none until there is a file `mend`.
void straggler() {
    sb::threaded_node self;
    self.resume_point();
    std::array handles{self.register_thread(), self.register_thread()};
    fmt::print(stderr, "running\n");
    on_threads(2, [&](std::uint32_t thread) {
        sb::registered_thread own = std::move(handles[thread]);
        while (!std::filesystem::exists("stop")) {
            if (thread == 0 || std::filesystem::exists("mend")) own.quiesce_point();
            std::this_thread::sleep_for(1ms);
        }
    });
}

}  // namespace
}  // namespace scenario

int main(int /*count*/, char** words) {
    using namespace scenario;
    return run_named(words[1], {{"exchange", exchange},
                                {"calls", calls},
                                {"shutdown", shut_down},
                                {"leave_from_another_thread", leave_from_another_thread},
                                {"progress", progress},
                                {"several_nodes", several_nodes},
                                {"with_points", [] { lockstep(true).run(); }},
                                {"without_points", [] { lockstep(false).run(); }},
                                {"straggler", straggler}});
}
