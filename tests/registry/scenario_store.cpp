#include <cstdint>
#include <limits>
#include <set>
#include <vector>

#include "scenarios.hpp"

namespace scenario {
namespace {

using sb::errc;
using change = reg::event::kind;

sb::task<> hears(reg::watch& news, change what, std::string_view key, reg::value held,
                 int line = __builtin_LINE()) {
    const reg::event got = co_await news.next();
    expect(got.what == what && got.entry.key == key && got.entry.value == held, line);
}

sb::task<> operations(sb::node& self) {
    const reg::segment own = self.registry().segment(to_string(self.id()));
    const reg::tokens both("b", "a");
    expect(!co_await own.get(both, "k"));
    expect(co_await own.put_if_absent(both, "k", "first"));
    expect(!co_await own.put_if_absent(both, "k", "second"));
    const reg::swap_result refused = co_await own.compare_and_swap(both, "k", "second", 1);
    expect(!refused && refused.found->as<std::string>() == "first");
    expect((co_await own.compare_and_swap(both, "k", "first", 1)).swapped);

    expect((co_await own.add(both, "k", 9)).as<int>() == 10);
    expect((co_await own.subtract(both, "k", 3)).as<int>() == 7);
    expect((co_await own.multiply(both, "k", 6)).as<int>() == 42);
    expect((co_await own.divide(both, "k", 4)).as<int>() == 10);
    co_await fails(own.divide(both, "k", 0), errc::division_by_zero, "'k' of {a, b}");
    co_await fails(own.add(both, "k", std::numeric_limits<std::int64_t>::max()), errc::overflow);
    co_await fails(own.add(both, "k", 1.0), errc::wrong_type);

    reg::batch all;
    all.put("a", "other", true).add(both, "k", 1).get(reg::query::any_of("a"));
    const std::vector<reg::outcome> done = co_await own.apply(all);
    expect(done.size() == 3 && done[1].entries.at(0).value.as<int>() == 11 && done[2].count == 2);
    expect(done[2].entries.at(1).owner == self.id());
    all.put_if_absent("a", "other", false);
    co_await fails(own.apply(all), errc::conflict, "operation 3");
    expect((co_await own.wait_for(both, "k")).as<int>() == 11);

    const std::vector<reg::tokens> listed = co_await own.list();
    expect(listed == std::vector<reg::tokens>{"a", both});
    expect(co_await own.erase(reg::query::all_of("b")) == 1);
    const std::vector<std::string> names = co_await self.registry().segments();
    expect(std::set(names.begin(), names.end()).contains(own.name()));
    co_await own.drop();
    expect((co_await own.list()).empty());
}

sb::task<> refusals(sb::node& self) {
    const reg::segment shared = self.registry().job_segment();
    const std::string huge(reg::max_value_size + 1, 'x');
    const std::string word(reg::max_word_size + 1, 'x');
    co_await fails(shared.put("c", "k", huge), errc::limit_exceeded, "a value has at most");
    co_await fails(shared.watch(reg::query::all_of(word)), errc::limit_exceeded, "a token");
    co_await fails(shared.wait_for("c", word), errc::limit_exceeded, "a key");
    co_await fails(shared.wait_for_trigger(word), errc::limit_exceeded, "a trigger's name");
    throws([&] { self.modex().put("k", huge); }, errc::limit_exceeded, "a value");
    throws([&] { self.modex().put(word, ""); }, errc::limit_exceeded, "a key");
    co_await fails(self.allgather(huge), errc::limit_exceeded, "a value");
    co_await fails(self.registry().segment("sideband.modex").drop(), errc::invalid_argument,
                   "read-only");
    co_await fails(self.registry().job_segment(99).put("c", "k", 1), errc::not_found, "job-99");
    expect((co_await shared.list()).empty());
}

/// The watch opens while the other ranks are counting, and must see each number once.
sb::task<> contention(sb::node& self) {
    constexpr int each = 100;
    const reg::segment shared = self.registry().job_segment();
    if (self.rank() != 0) {
        for (int i = 0; i < each; ++i) co_await shared.add("c", "count", 1);
        co_return;
    }
    co_await shared.wait_for("c", "count");
    reg::watch news = co_await shared.watch(reg::query(), reg::from::existing);
    const reg::event first = co_await news.next();
    expect(first.what == change::existing);
    for (int last = first.entry.value.as<int>(); last < each * (self.size() - 1); ++last) {
        const reg::event got = co_await news.next();
        expect(got.what == change::changed && got.entry.value.as<int>() == last + 1);
        expect(got.entry.owner.job == self.id().job && got.entry.owner.rank > 0);
    }
}

sb::task<> put_pair(reg::segment to) {
    reg::batch pair;
    pair.put("c", "x", 1).put("c", "y", 2);
    co_await to.apply(pair);
}

sb::task<> watches(sb::node& self) {
    const reg::segment own = self.registry().segment("watched");
    co_await own.put("c", "k", 1);
    reg::watch news = co_await own.watch(reg::query::exactly("c"));
    reg::watch gated = co_await own.watch_after("go", reg::query::exactly("c"));
    co_await fails(sb::with_timeout(news.next(), 1ms), errc::timed_out, "next event");
    co_await own.put("elsewhere", "k", 0);
    co_await own.put("c", "k", 2);
    co_await hears(news, change::changed, "k", 2);
    co_await fails(sb::with_timeout(gated.next(), 1ms), errc::timed_out);

    co_await own.define_trigger("go", reg::trigger::at_least(reg::counter("c", "k"), 3));
    co_await own.add("c", "k", 5);
    co_await own.erase(reg::query());
    co_await hears(gated, change::existing, "k", 7);
    co_await hears(gated, change::erased, "k", 7);
    co_await hears(news, change::changed, "k", 7);
    co_await hears(news, change::erased, "k", 7);

    // Two tasks that share a watch get an event each, and it skips none of the next.
    const auto shared = co_await sb::when_all(news.next(), news.next(), put_pair(own));
    expect(std::get<0>(shared).entry.key != std::get<1>(shared).entry.key);
    co_await own.drop();
    co_await hears(news, change::erased, "x", 1);
    co_await hears(news, change::erased, "y", 2);
    co_await fails(news.next(), errc::not_found, "dropped");
}

sb::task<> slow_watcher(sb::node& self) {
    constexpr int count = 100;
    const reg::segment shared = self.registry().job_segment();
    const std::string large(256 << 10, 'x');
    reg::watch slow = co_await shared.watch(reg::query());
    reg::watch quick = co_await shared.watch(reg::query());
    std::vector<std::uint64_t> versions;
    for (int i = 0; i < count; ++i) {
        co_await shared.put("c", "k", large);
        const reg::event got = co_await quick.next();
        versions.push_back(got.entry.version);
    }
    // 16 MiB of them, with no gap, and then the news that it has missed the rest.
    for (int i = 0; i < 64; ++i) expect((co_await slow.next()).entry.version == versions.at(i));
    co_await fails(slow.next(), errc::overrun);
    co_await fails(slow.next(), errc::overrun);
}

sb::task<> triggers(sb::node& self) {
    const reg::segment shared = self.registry().job_segment();
    for (int stage = 1; stage <= 10; ++stage) {
        const std::string gate = std::to_string(stage);
        co_await shared.add("work", gate, 1);
        co_await shared.pass_gate(gate, self.size());
        expect((co_await shared.get("work", gate))->as<int>() == self.size());
        expect(co_await shared.wait_for_trigger(gate) == 1);
    }
    if (self.rank() != 0) co_return;
    co_await fails(shared.pass_gate("1", self.size() + 1), errc::conflict);

    const reg::trigger level =
        reg::trigger::equal(reg::counter("c", "sent"), reg::counter("c", "done"));
    co_await shared.define_trigger("idle", level.repeating());
    for (std::uint64_t round = 0; round < 3; ++round) {
        co_await shared.add("c", "sent", 1);
        co_await fails(sb::with_timeout(shared.wait_for_trigger("idle", round), 1ms),
                       errc::timed_out, "trigger 'idle'");
        const auto both = co_await sb::when_all(shared.wait_for_trigger("idle", round),
                                                shared.add("c", "done", 1));
        expect(std::get<0>(both) == round + 1);
    }
    co_await shared.remove_trigger("idle");
    co_await fails(shared.remove_trigger("idle"), errc::not_found);
}

sb::task<> get_hundred(reg::segment from) {
    std::vector<sb::task<reg::value>> gets;
    gets.reserve(100);
    for (int i = 0; i < 100; ++i) gets.push_back(from.wait_for("c", std::to_string(i)));
    const std::vector<reg::value> found = co_await sb::when_all(gets);
    for (int i = 0; i < 100; ++i) expect(found.at(i).as<int>() == i);
}

sb::task<> blocked_get(sb::node& self) {
    const reg::segment shared = self.registry().job_segment();
    for (int i = 0; i < 100; ++i) co_await shared.put("c", std::to_string(i), i);
    // The race ends only if the hundred do while the first is still blocked.
    const auto raced = co_await sb::race(shared.wait_for("c", "late"), get_hundred(shared));
    expect_error(std::get<0>(raced), errc::cancelled);
    expect(std::get<1>(raced).has_value());
    co_await fails(sb::with_timeout(shared.wait_for("c", "late"), 10ms), errc::timed_out, "'late'");
    co_await shared.put("c", "late", -1);
    co_await get_hundred(shared);
}

/// The test stops the head once "ready" exists, and lets it go on once "gave_up" does.
sb::task<> late_reply(sb::node& self) {
    const reg::segment shared = self.registry().job_segment();
    for (int i = 0; i < 100; ++i) co_await shared.put("c", std::to_string(i), i);
    co_await shared.put("c", "late", -1);
    sb::io::host& host = self.loop().backend().host();
    host.write_file("ready", {});
    while (::access("stopped", F_OK) != 0) co_await sb::sleep_for(1ms);
    co_await fails(sb::with_timeout(shared.wait_for("c", "late"), 1ms), errc::timed_out);
    host.write_file("gave_up", {});
    co_await get_hundred(shared);
}

sb::task<> job_segment(sb::node& self) {
    const reg::segment lasting = self.registry().segment("lasting");
    if (self.parent()) {
        co_await self.registry().job_segment().put("c", "k", 1);
        co_await lasting.put("c", "k", 2);
        co_return;
    }
    const sb::job child = co_await self.launcher().create(child_program("job_segment"));
    const reg::segment theirs = self.registry().job_segment(child.id());
    reg::watch news = co_await theirs.watch(reg::query());
    co_await sb::when_all(fails(theirs.wait_for("c", "never"), errc::not_found), child.start());
    expect((co_await child.wait()).succeeded());
    co_await hears(news, change::added, "k", 1);
    co_await hears(news, change::erased, "k", 1);
    co_await fails(news.next(), errc::not_found);
    co_await fails(theirs.put("c", "k", 1), errc::not_found, "only while its job runs");
    expect((co_await self.registry().segments()).size() == 1);
    expect((co_await lasting.get(reg::query())).at(0).owner == child.rank(0));
}

/// Once told to, counts quickly and leaves.
sb::task<> burst(sb::node& self) {
    const reg::segment shared = self.registry().job_segment();
    co_await shared.wait_for(reg::tokens(), "go");
    reg::batch all;
    for (int i = 0; i < 3000; ++i) all.add("c", "count", 1);
    co_await shared.apply(all);
}

sb::task<> as_rank(sb::node& self, std::string_view name) {
    const std::map<std::string_view, sb::task<> (*)(sb::node&)> scenarios{
        {"operations", operations},     {"refusals", refusals},
        {"contention", contention},     {"watches", watches},
        {"slow_watcher", slow_watcher}, {"triggers", triggers},
        {"blocked_get", blocked_get},   {"late_reply", late_reply},
        {"job_segment", job_segment},   {"burst", burst}};
    return scenarios.contains(name) ? scenarios.at(name)(self) : use_exchange(self, name);
}

}  // namespace
}  // namespace scenario

int main(int count, char** arguments) {
    return count == 2 ? sideband::run(scenario::as_rank, arguments[1]) : 2;
}
