// How ranks come to a standstill: hooks, guards, and checkpoints that they ask for themselves.
#include <optional>
#include <string>

#include <fcntl.h>
#include <unistd.h>

#include "scenarios.hpp"

namespace scenario {
namespace {

namespace cr = sb::cr;

/// Rank 1 says each step. It fails one for a file `fail-STEP`, never ends it for `hang-STEP`, and
/// waits while there is `wait-STEP`.
sb::task<> note_step(sb::node& self, std::string step, sb::occasion when) {
    if (self.rank() != 1) co_return;
    say("{} {}", step, to_string(when));
    if (has_file("fail-" + step)) throw std::runtime_error(step + " was told to fail");
    if (has_file("odd-" + step)) throw sb::tag{1};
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

sb::task<> await_input() {
    co_await sb::io::retry(STDIN_FILENO, sb::io::interest::read, [] {
        char letter = 0;
        return sb::io::status{.error = ::read(STDIN_FILENO, &letter, 1) == 1 ? 0 : errno};
    });
}

sb::task<> await_key(sb::node& self) {
    const sb::registry::segment shared = self.registry().job_segment();
    co_await shared.wait_for("box", "key");
}

/// Rank 1 has a task that waits for rank 0 all along. The one with the points waits for its input,
/// and then for a key that a tool puts.
sb::task<> asking_beside_waits(sb::node& self) {
    co_await begin(self);
    if (self.rank() == 0) {
        co_await self.cr().checkpoint();
        co_await self.barrier();
        co_await self.cr().checkpoint();
        co_return co_await self.send(self.peer(1), sb::tag(1), std::string_view());
    }
    const auto work = [&self]() -> sb::task<> {
        expect(::fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) == 0);
        say("waiting");
        co_await await_input();
        co_await self.cr().checkpoint();
        co_await self.barrier();
        say("waiting");
        co_await await_key(self);
        co_await self.cr().checkpoint();
    };
    co_await sb::when_all(work(), self.recv(self.peer(0), sb::tag(1)));
}

}  // namespace

catalogue parking_scenarios() {
    return {{"hooks", hooks},
            {"stubborn", stubborn},
            {"standstill", standstill},
            {"asking", asking},
            {"asking-aside", asking_aside},
            {"asking-alone", asking_alone},
            {"asking-beside-waits", asking_beside_waits}};
}

}  // namespace scenario
