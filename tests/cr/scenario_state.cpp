// What a snapshot holds: objects, the registry, departures and the numbers of jobs.
#include <array>
#include <cstdint>
#include <list>
#include <string>
#include <vector>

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
    std::pair<std::string, std::string_view> viewing;
    std::vector<double> other_type;
    std::vector<grown::particle> other_element;
    std::vector<std::string> other_packable;
    cr::client& checkpoints = self.cr();
    checkpoints.protect(has_file("other-key") ? "two" : "one", one);
    checkpoints.protect("span", std::span(four).first(has_file("other-size") ? 2 : 3));
    checkpoints.protect("words", words);
    checkpoints.protect("viewing", viewing);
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
        expect(words == "kept" && nested == lists && viewing.second == "a literal");
    }
    one = own;
    four = {1, 2, 3, 4};
    many.assign(5000, own);
    words = "kept";
    nested = lists;
    viewing.second = "a literal";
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

sb::task<> parent(sb::node& self) {
    co_await begin(self);
    const sb::job child = co_await self.launcher().launch(sb::program("sleep", "600"));
    expect_error(co_await sb::as_result(self.cr().checkpoint()), sb::errc::not_supported,
                 "job 2, which one of its ranks created, is still running");
    co_await child.terminate();
    co_await child.wait();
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

}  // namespace

catalogue state_scenarios() {
    return {{"objects", objects},
            {"services", services},
            {"parent", parent},
            {"family", family},
            {"leavers", leavers}};
}

}  // namespace scenario

int main(int /*count*/, char** arguments) {
    if (arguments[1] == std::string_view("launcher"))
        return scenario::restart_as_launcher(arguments[0]);
    scenario::catalogue all = scenario::traffic_scenarios();
    all.merge(scenario::state_scenarios());
    all.merge(scenario::parking_scenarios());
    all.merge(scenario::stream_scenarios());
    return sideband::run(all.at(arguments[1]));
}
