// The programs that these tests kill and restart. None ends before there is a file named "go".

#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include <fmt/ranges.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

using namespace std::chrono_literals;

constexpr sb::tag parcel{1};

bool may_end() { return std::filesystem::exists("go"); }

void announce(const sb::node& self) {
    std::ofstream(fmt::format("rank-{}", self.rank())) << ::getpid() << '\n';
}

std::uint64_t stir(std::uint64_t value, std::uint64_t with) {
    value = (value ^ with) * 0x9e37'79b9'7f4a'7c15;
    return value ^ (value >> 29U);
}

/// Its result depends on every byte of every message and on their order. Each is received some
/// steps after it was sent, so that every snapshot has messages in flight.
struct mixer {
    static constexpr int steps = 300;
    static constexpr int lag = 3;

    int step = 0;
    std::uint64_t sum = 0;
    std::vector<std::uint64_t> words = std::vector<std::uint64_t>(20'000);

    static sb::name partner(const sb::node& self, int at_step, int direction) {
        const int distance = 1 + (at_step % (self.size() - 1));
        return self.peer((self.rank() + self.size() + (direction * distance)) % self.size());
    }

    sb::task<> advance(sb::node& self) {
        sum = stir(sum, step + (self.rank() * steps));
        words[sum % words.size()] = sum;
        const std::size_t count = step % 50 == 0 ? words.size() : sum % 100;
        const std::span<const std::uint64_t> some = std::span(words).first(count);
        if (step < steps - lag)
            co_await self.send(partner(self, step, 1), parcel, std::as_bytes(some));
        if (step >= lag) {
            const sb::message got = co_await self.recv(partner(self, step - lag, -1), parcel);
            sum = stir(sum, std::hash<std::string_view>()(sb::to_text(got.bytes())));
        }
        if (step % 7 == 0) {
            const auto all = co_await self.allgather(sb::pack(sum));
            sum = stir(sum, sb::unpack<std::uint64_t>(all[step % all.size()].bytes()));
        }
        if (++step % 10 == 0) fmt::print("rank {} step {} {:016x}\n", self.rank(), step, sum);
        if (!may_end()) co_await sb::sleep_for(1ms);
    }
};

sb::task<> mix(sb::node& self) {
    mixer state;
    self.cr().protect("step", state.step);
    self.cr().protect("sum", state.sum);
    self.cr().protect("words", state.words);
    announce(self);
    co_await self.cr().resume_point();
    while (state.step < mixer::steps || !may_end()) {
        co_await self.cr().quiesce_point();
        if (state.step < mixer::steps) {
            co_await state.advance(self);
        } else {
            co_await sb::sleep_for(1ms);
        }
    }
}

sb::task<> await_go() {
    while (!may_end()) co_await sb::sleep_for(1ms);
}

sb::task<> mix_and_tell(sb::node& self) {
    mixer state;
    while (state.step < mixer::steps) {
        co_await state.advance(self);
        if (state.step == 20) announce(self);
        if (state.step > 20 && !may_end()) co_await sb::sleep_for(20ms);
    }
    co_await await_go();
    co_await self.send(self.peer((self.rank() + 1) % self.size()), sb::tag{2}, sb::pack(state.sum));
}

/// It knows nothing of checkpoints, and keeps a receive, mapped modex values and a timer waiting.
sb::task<> mix_unprotected(sb::node& self) {
    const sb::name next = self.peer((self.rank() + 1) % self.size());
    self.modex().put("card", std::string(100'000, static_cast<char>('a' + self.rank())));
    co_await self.fence();
    const sb::shared_bytes card = co_await self.modex().get(next, "card");
    co_await self.registry().segment("test").put("ranks", std::to_string(self.rank()), self.rank());

    const auto outcome = co_await sb::when_all(
        sb::with_timeout(self.recv(sb::any_peer, sb::tag{2}), 1h), mix_and_tell(self));
    self.modex().put("late", "word");
    co_await self.fence();
    const sb::shared_bytes late = co_await self.modex().get(next, "late");
    const sb::shared_bytes again = co_await self.modex().get(next, "card");
    const auto kept =
        co_await self.registry().segment("test").get("ranks", std::to_string(next.rank));
    fmt::print("rank {} ends with {:016x} {} {} {} {}\n", self.rank(),
               sb::unpack<std::uint64_t>(std::get<0>(outcome)), card.text().back(),
               again.text() == card.text(), late.text(), kept.value().as<int>());
}

/// Every rank but the first finishes at once.
sb::task<int> echo(sb::node& self) {
    self.modex().put("card", "word");
    co_await self.fence();
    if (self.rank() != 0) {
        fmt::print("rank {} finishes\n", self.rank());
        co_return 0;
    }
    announce(self);
    co_await await_go();
    const sb::shared_bytes card = co_await self.modex().get(self.peer(self.size() - 1), "card");
    if (card.text() != "word") co_return 1;
    std::string line;
    std::getline(std::cin, line);
    const char* const colour = std::getenv("COLOUR");  // NOLINT(concurrency-mt-unsafe)
    fmt::print("{} {}\n", line, colour != nullptr ? colour : "-");
    fmt::print(stderr, "an error\n");
    co_return 7;
}

sb::task<> ask_for_image(sb::node& self) {
    int restarts = 0;
    self.cr().on(sb::cr::place::after_resume, [&](sb::occasion when) -> sb::task<> {
        if (when == sb::occasion::restart) ++restarts;
        co_return;
    });
    co_await self.barrier();
    const sb::cr::report taken = co_await self.cr().checkpoint();
    co_await self.barrier();
    fmt::print("snapshot {}, {} restarts\n", taken.snapshot, restarts);
}

template <class Wait>
sb::task<> tell_outcome(const char* called, Wait wait) {
    const auto outcome = co_await sb::as_result(std::move(wait));
    fmt::print("{}: {}\n", called, outcome ? "answered" : outcome.error().what());
}

/// The image is made while requests wait on the launcher. They are then made again, and answered.
sb::task<> leave_requests_pending(sb::node& self) {
    const sb::registry::segment shared = self.registry().segment("test");
    for (const std::string key : {"early", "late"}) {
        sb::registry::watch changes = co_await shared.watch(sb::registry::query());
        sb::scope waits(self.loop());
        waits.spawn(tell_outcome("wait_for", shared.wait_for("box", key)));
        waits.spawn(tell_outcome("watch", changes.next()));
        if (self.rank() == 0)
            waits.spawn(tell_outcome("modex", self.modex().get(self.peer(1), key)));
        co_await self.barrier();
        if (key == "early") co_await self.cr().checkpoint();
        co_await self.barrier();
        co_await shared.put("box", key, 1);
        self.modex().put(key, "word");
        co_await self.fence();
        co_await waits.join();
        co_await self.barrier();
    }
}

sb::task<> meet_for_ever(sb::node& self) {
    announce(self);
    for (bool is_over = false; !is_over;) {
        const sb::shared_bytes word = co_await self.broadcast(0, sb::pack(may_end()));
        is_over = sb::unpack<bool>(word.bytes());
    }
}

/// Its other thread blocks all signals. With a file `deaf` it goes past the C library to block that
/// library's own too, and so cannot be halted.
sb::task<> keep_a_thread(sb::node& self) {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    const bool is_deaf = std::filesystem::exists("deaf");
    std::promise<void> blocked;
    std::promise<void> ending;
    const auto other = std::async(std::launch::async, [&] {
        const std::uint64_t every = ~std::uint64_t{0};
        if (is_deaf) ::syscall(SYS_rt_sigprocmask, SIG_BLOCK, &every, nullptr, sizeof every);
        blocked.set_value();
        ending.get_future().wait();
    });
    blocked.get_future().wait();
    announce(self);
    co_await await_go();
    // This needs the C library to have its signal back, in every thread.
    if (!is_deaf && ::setgid(::getgid()) != 0) std::abort();
    ending.set_value();
    other.wait();
}

struct position {
    std::int32_t x = 0;
    std::int32_t y = 0;
};

/// The stored snapshot of format version 1 is of this, so it must not change.
sb::task<> keep_all_kinds(sb::node& self) {
    position plain;
    std::array<double, 2> fixed{};
    std::vector<std::int32_t> resized;
    std::map<std::string, std::int64_t> packed;
    self.cr().protect("plain", plain);
    self.cr().protect("fixed", std::span(fixed));
    self.cr().protect("resized", resized);
    self.cr().protect("packed", packed);
    const sb::name other = self.peer(1 - self.rank());
    const sb::cr::start how = co_await self.cr().resume_point();
    if (how == sb::cr::start::fresh) {
        plain = {self.rank(), -2};
        fixed = {0.5, 1e100};
        resized.assign(3, 7);
        packed["caf\xc3\xa9"] = -1;
        self.modex().put("card", fmt::format("card-{}", self.rank()));
        co_await self.registry().segment("test").put("ranks", std::to_string(self.rank()), 42);
        co_await self.send(other, parcel, "first");
        co_await self.send(other, parcel, "second");
        co_await self.fence();
        co_await self.cr().checkpoint();
    }
    const sb::message first = co_await self.recv(other, parcel);
    const sb::message second = co_await self.recv(other, parcel);
    const sb::shared_bytes card = co_await self.modex().get(other, "card");
    const auto kept =
        co_await self.registry().segment("test").get("ranks", std::to_string(other.rank));
    fmt::print("{} {} {} {} {} {} {} {} {} {}\n",
               how == sb::cr::start::fresh ? "fresh" : "restarted", plain.x, plain.y, fixed,
               resized, packed["caf\xc3\xa9"], sb::to_text(first.bytes()),
               sb::to_text(second.bytes()), card.text(), kept.value().as<int>());
}

}  // namespace

int main(int /*count*/, char** arguments) {
    const std::string_view which = arguments[1];
    if (which == "echo") return sb::run(echo);
    const std::map<std::string_view, sb::task<> (*)(sb::node&)> programs{
        {"mix", mix},
        {"unprotected", mix_unprotected},
        {"ask", ask_for_image},
        {"pending", leave_requests_pending},
        {"meet", meet_for_ever},
        {"thread", keep_a_thread},
        {"kinds", keep_all_kinds}};
    return sb::run(programs.at(which));
}
