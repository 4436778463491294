#include <array>
#include <cstdint>
#include <iostream>
#include <latch>
#include <list>
#include <string>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <unistd.h>

#include "scenarios.hpp"

namespace scenario {
namespace {

namespace cr = sb::cr;
namespace reg = sb::registry;

struct particle {
    double x = 0;
    int charge = 0;

    friend bool operator==(const particle&, const particle&) = default;
};

namespace grown {
struct particle {
    std::array<double, 4> place{};
};
}  // namespace grown

/// One of each kind of object. Files stand for changes to the program.
sb::task<> objects(sb::node& self) {
    particle one;
    std::array<int, 4> four{};
    std::vector<particle> many;
    std::string words;
    std::map<std::string, std::list<int>> nested;
    std::vector<double> other_type;
    std::vector<grown::particle> other_element;
    std::vector<std::string> other_packable;
    cr::client& checkpoints = self.cr();
    checkpoints.protect(has_file("other-key") ? "two" : "one", one);
    checkpoints.protect("span", std::span(four).first(has_file("other-size") ? 2 : 3));
    checkpoints.protect("words", words);
    if (has_file("more-keys")) checkpoints.protect("more", four);
    if (has_file("other-type")) {
        checkpoints.protect("many", other_type);
    } else if (has_file("other-element")) {
        checkpoints.protect("many", other_element);
    } else {
        checkpoints.protect("many", many);
    }
    has_file("other-packable") ? checkpoints.protect("nested", other_packable)
                               : checkpoints.protect("nested", nested);
    const bool is_restart = co_await begin(self);

    const particle own{1.5, self.rank()};
    const decltype(nested) lists{{"a", {1, 2}}, {"b", {}}};
    if (is_restart) {
        expect(one == own && four == std::array{1, 2, 3, 0} && many == std::vector(5000, own));
        expect(words == "kept" && nested == lists);
    }
    one = own;
    four = {1, 2, 3, 4};
    many.assign(5000, own);
    words = "kept";
    nested = lists;
    co_await idle_until_stopped(self);
}

/// Rank 2 sends one message and finishes. The others use the registry before and after set-up.
sb::task<> services(sb::node& self) {
    const std::string run = has_file("stop") ? "second" : "first";
    const reg::segment shared = self.registry().job_segment();
    const reg::tokens box("box");
    self.modex().put("run", run);
    if (self.rank() == 0) {
        co_await shared.put(box, "count", 0);
        co_await shared.put(box, run, true);
    }
    co_await self.fence();
    const bool is_restart = co_await begin(self);
    if (!is_restart) {
        self.modex().put("late", fmt::format("from {}", self.rank()));
        const reg::trigger at_two = reg::trigger::at_least(reg::counter(box, "count"), 2);
        co_await shared.define_trigger("two", at_two);
        co_await shared.add(box, "count", 1);
        if (self.rank() == 2) co_await self.send(self.peer(0), sb::tag(1), std::string_view("bye"));
    }
    if (self.rank() == 2) co_return say("rank 2 has run");
    co_await idle_until_stopped(self);

    const std::vector<reg::entry> found = co_await shared.get(reg::query::exactly(box));
    expect(found.size() == 2 && found[0].value == reg::value(3) && found[1].key == "first");
    const std::uint64_t firings = co_await shared.wait_for_trigger("two");
    expect(firings == 1);
    for (int rank = 0; rank < self.size(); ++rank) {
        expect_text(self.modex().try_get(self.peer(rank), "run").value().text(), run);
        expect_text(self.modex().try_get(self.peer(rank), "late").value().text(),
                    fmt::format("from {}", rank));
    }
    if (self.rank() != 0) co_return;
    const sb::message last = co_await self.recv(self.peer(2), sb::any_tag);
    expect_text(last.text(), "bye");
    expect_error(co_await sb::as_result(self.recv(self.peer(2), sb::any_tag)), sb::errc::peer_lost);
}

/// Rank 1 says each step. It fails one for a file `fail-STEP`, never ends it for `hang-STEP`, and
/// waits while there is `wait-STEP`.
sb::task<> note_step(sb::node& self, std::string step, sb::occasion when) {
    if (self.rank() != 1) co_return;
    say("{} {}", step, to_string(when));
    if (has_file("fail-" + step)) throw std::runtime_error(step + " was told to fail");
    if (has_file("hang-" + step)) co_await sb::sleep_for(1h);
    while (has_file("wait-" + step)) co_await sb::sleep_for(1ms);
}

class noted_layer final : public sb::participant {
public:
    noted_layer(sb::node& self, std::string called) : self_(&self), called_(std::move(called)) {}

    sb::task<> quiesce() override {
        return note_step(*self_, called_ + "-quiesce", sb::occasion::prepare);
    }
    sb::task<> resume(sb::occasion outcome) override {
        return note_step(*self_, called_ + "-resume", outcome);
    }

private:
    sb::node* self_;
    std::string called_;
};

sb::task<> swap_greetings(sb::node& self) {
    const sb::name other = self.peer(1 - self.rank());
    co_await self.send(other, sb::tag(1), std::string_view("hello"));
    const sb::message got = co_await self.recv(other, sb::tag(1));
    expect_text(got.text(), "hello");
}

/// For a file `block-NAME`, puts a directory where the snapshot's file NAME is about to go.
sb::task<> block_files(sb::occasion /*when*/) {
    for (const auto& each : std::filesystem::directory_iterator("ck")) {
        if (!each.is_directory() || !each.path().filename().string().starts_with('.')) continue;
        for (const std::string file : {"rank-1", "job", "manifest.json"}) {
            if (has_file("block-" + file)) std::filesystem::create_directory(each.path() / file);
        }
    }
    co_return;
}

sb::task<> hooks(sb::node& self) {
    cr::client& checkpoints = self.cr();
    checkpoints.on(cr::place::after_quiesce, block_files);
    noted_layer lower(self, "lower");
    noted_layer upper(self, "upper");
    checkpoints.add_layer(lower);
    checkpoints.add_layer(upper);
    const auto swap = [&self](sb::occasion /*when*/) { return swap_greetings(self); };
    checkpoints.on(cr::place::before_quiesce, swap);
    checkpoints.on(cr::place::after_resume, swap);
    const auto note = [&](cr::place at, const char* called) {
        checkpoints.on(
            at, [&self, called](sb::occasion when) { return note_step(self, called, when); });
    };
    note(cr::place::before_quiesce, "before-quiesce");
    note(cr::place::after_quiesce, "after-quiesce");
    note(cr::place::before_resume, "before-resume");
    note(cr::place::after_resume, "after-resume");
    co_await begin(self);
    co_await idle_until_stopped(self);
}

/// Rank 1 cannot park until the file `go` exists, and then says so.
sb::task<> stubborn(sb::node& self) {
    cr::client& checkpoints = self.cr();
    expect(checkpoints.status() == cr::status::unavailable);
    cr::client::guard critical;
    if (self.rank() == 1 && has_file("guard")) critical = checkpoints.hold_off();
    checkpoints.set_enabled(self.rank() != 1 || !has_file("switch"));
    co_await begin(self);
    for (bool has_told = false; self.rank() == 1 && !has_file("go");) {
        if (critical || checkpoints.status() == cr::status::switched_off)
            co_await checkpoints.quiesce_point();
        if (!has_file("compute")) co_await sb::sleep_for(1ms);
        if (checkpoints.status() == cr::status::wanted && !std::exchange(has_told, true))
            say("wanted");
    }
    critical.reset();
    checkpoints.set_enabled(true);
    if (self.rank() == 1) say("willing");
    co_await idle_until_stopped(self);
}

sb::task<> tick(int& ticks) {
    for (;; ++ticks) co_await sb::sleep_for(1ms);
}

/// Gives how long a timeout took to expire, if the rank was parked meanwhile.
sb::task<std::optional<sb::duration>> time_timeout(sb::node& self, sb::duration limit,
                                                   const int& parkings) {
    const int before = parkings;
    const sb::time_point start = self.loop().now();
    expect_error(co_await sb::as_result(sb::with_timeout(self.recv(self.id(), sb::tag(1)), limit)),
                 sb::errc::timed_out);
    if (parkings == before) co_return std::nullopt;
    co_return self.loop().now() - start;
}

/// A hook takes longer than another task's timeout allows.
sb::task<> standstill(sb::node& self) {
    constexpr sb::duration limit = 200ms;
    constexpr sb::duration lingering = 300ms;
    int ticks = 0;
    int parkings = 0;
    const auto linger = [&](sb::occasion /*when*/) -> sb::task<> {
        const int before = ticks;
        ++parkings;
        expect(self.cr().status() == cr::status::in_progress);
        co_await sb::sleep_for(lingering);
        expect(ticks == before);
    };
    self.cr().on(cr::place::after_quiesce, linger);
    co_await begin(self);
    sb::scope ticker(self.loop());
    ticker.spawn(tick(ticks));
    // On a slow disk, the timeout may expire before the rank has parked.
    std::optional<sb::duration> taken;
    while (!taken) {
        const auto both =
            co_await sb::when_all(time_timeout(self, limit, parkings), self.cr().checkpoint());
        taken = std::get<0>(both);
    }
    expect(*taken >= limit + lingering);
    const int at_resumption = ticks;
    while (ticks == at_resumption) co_await sb::sleep_for(1ms);
}

/// All ask together, at steps 1 and 2 of 3.
sb::task<> asking(sb::node& self) {
    int step = 0;
    self.cr().protect("step", step);
    co_await begin(self);
    while (++step < 3) {
        co_await self.barrier();
        const cr::report taken = co_await self.cr().checkpoint();
        say("step {} is snapshot {}", step, taken.snapshot);
    }
}

/// Only rank 0 asks, from a task beside a loop in which the ranks depend on each other.
sb::task<> asking_aside(sb::node& self) {
    const auto ask = [&self]() -> sb::task<> { co_await self.cr().request_checkpoint(); };
    co_await begin(self);
    sb::scope aside(self.loop());
    if (self.rank() == 0) aside.spawn(ask());
    for (bool is_done = false; !is_done;) {
        co_await self.cr().quiesce_point();
        const sb::shared_bytes news = co_await self.broadcast(0, sb::pack(aside.empty()));
        is_done = sb::unpack<bool>(news);
    }
    co_await aside.join();
}

sb::task<> parent(sb::node& self) {
    co_await begin(self);
    const sb::job child = co_await self.launcher().launch(sb::program("sleep", "600"));
    expect_error(co_await sb::as_result(self.cr().checkpoint()), sb::errc::not_supported,
                 "job 2, which one of its ranks created, is still running");
    co_await child.terminate();
    co_await child.wait();
    co_await self.cr().checkpoint();
}

/// Only rank 0 asks, while the others wait for it: by name, and then in a collective. At last they
/// wait only for a time.
sb::task<> asking_alone(sb::node& self) {
    const auto ask_in_vain = [&self]() -> sb::task<> {
        expect_error(co_await sb::as_result(self.cr().checkpoint()), sb::errc::deadlock,
                     "without rank 0, which is waiting in checkpoint()");
    };
    co_await begin(self);
    if (self.rank() == 0) {
        co_await ask_in_vain();
    } else {
        co_await self.recv(self.peer(self.rank() - 1), sb::tag(1));
    }
    if (self.rank() + 1 < self.size())
        co_await self.send(self.peer(self.rank() + 1), sb::tag(1), std::string_view());
    if (self.rank() == 0) co_await ask_in_vain();
    co_await self.barrier();
    if (self.rank() != 0) {
        const sb::result<sb::message> none =
            co_await sb::as_result(sb::with_timeout(self.recv(self.peer(0), sb::tag(1)), 1500ms));
        expect_error(none, sb::errc::timed_out);
    }
    co_await self.cr().checkpoint();
}

/// Set-up leaves a job running. Three more follow, with a checkpoint after the first of those.
sb::task<> family(sb::node& self) {
    int made = 0;
    self.cr().protect("made", made);
    const sb::program waiting("sh", "-c", "echo set-up; until test -e go; do sleep 0.01; done");
    const sb::job early = co_await self.launcher().launch(waiting);
    co_await begin(self);
    std::filesystem::create_directory("go");
    co_await early.wait();
    while (made < 3) {
        const sb::program echo("echo", std::to_string(++made));
        const sb::job child = co_await self.launcher().launch(echo);
        co_await child.wait();
        if (made == 1) co_await self.cr().checkpoint();
    }
}

/// Rank 0 is given rank 1's departure before the snapshot, and is not given rank 2's until after.
sb::task<> leavers(sb::node& self) {
    sb::departure_stream gone = self.departures();
    const bool is_restart = co_await begin(self);
    if (self.rank() == 2) co_await self.recv(self.peer(0), sb::tag(1));
    if (self.rank() != 0) co_return;
    if (!is_restart) {
        const sb::name first = co_await gone.next();
        expect(first.rank == 1);
        co_await self.send(self.peer(2), sb::tag(1), std::string_view());
    }
    co_await self.cr().checkpoint();
    const sb::name second = co_await gone.next();
    expect(second.rank == 2);
    expect_error(co_await sb::as_result(gone.next()), sb::errc::peer_lost);
}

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

catalogue state_scenarios() {
    return {{"objects", objects},
            {"services", services},
            {"hooks", hooks},
            {"stubborn", stubborn},
            {"standstill", standstill},
            {"asking", asking},
            {"asking-aside", asking_aside},
            {"parent", parent},
            {"asking-alone", asking_alone},
            {"family", family},
            {"leavers", leavers},
            {"buffered", buffered},
            {"routes", routes}};
}

}  // namespace scenario

int main(int /*count*/, char** arguments) {
    scenario::catalogue all = scenario::traffic_scenarios();
    all.merge(scenario::state_scenarios());
    return sideband::run(all.at(arguments[1]));
}
