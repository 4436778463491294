#include <algorithm>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store_case.hpp"
#include "support/dice.hpp"

namespace {

using namespace store_case;

bool picks(const query& wanted, const entry& each) {
    const auto has = [](const auto& words, const std::string& word) {
        return std::find(words.begin(), words.end(), word) != words.end();
    };
    if (!wanted.key_list().empty() && !has(wanted.key_list(), each.key)) return false;
    std::size_t shared = 0;
    for (const std::string& word : wanted.wanted().words())
        shared += has(each.container.words(), word) ? 1 : 0;
    if (wanted.how() == query::match::any) return shared > 0;
    return shared == wanted.wanted().words().size() &&
           (wanted.how() == query::match::all || shared == each.container.words().size());
}

value arithmetic(verb what, const std::optional<value>& held, const value& by) {
    const bool is_real = by.type() == value::kind::real;
    if ((!is_real && by.type() != value::kind::integer) || (held && held->type() != by.type()))
        throw sb::error(errc::wrong_type, "");
    const auto work_out = [what](auto a, auto b) {
        if (what == verb::divide && b == 0) throw sb::error(errc::division_by_zero, "");
        if (what == verb::divide) return a / b;
        return what == verb::add ? a + b : what == verb::subtract ? a - b : a * b;
    };
    if (is_real) return work_out(held ? held->as<double>() : 0.0, by.as<double>());
    using wide = __int128_t;
    const wide made =
        work_out(wide{held ? held->as<std::int64_t>() : 0}, wide{by.as<std::int64_t>()});
    if (made > largest || made < smallest) throw sb::error(errc::overflow, "");
    return static_cast<std::int64_t>(made);
}

/// One segment, with no index and no undo log: it scans everything, and a batch works on a copy.
struct model {
    struct watcher {
        store::interest wanted;
        bool is_awake = false;
        std::vector<event> events;
        std::uint64_t fired = 0;
        recorder real;
    };

    struct alarm {
        trigger condition;
        bool held = false;
        std::uint64_t fired = 0;
    };

    [[nodiscard]] std::vector<entry> select(const query& wanted) const {
        std::vector<entry> found;
        for (const auto& [place, each] : entries) {
            if (picks(wanted, each)) found.push_back(each);
        }
        return found;
    }

    outcome step(const operation& next, sb::name who, std::vector<event>& changes) {
        const std::vector<entry> found = select(next.target);
        if (next.what == verb::get) return {found.size(), found};
        if (next.what == verb::erase) {
            for (const entry& each : found) {
                entries.erase({each.container.words(), each.key});
                changes.push_back(
                    {event::kind::erased, {each.container, each.key, each.value, who, ++version}});
            }
            return {found.size()};
        }
        const auto held = found.empty() ? std::nullopt : std::optional(found[0].value);
        if (next.what == verb::swap && held != next.expected) return {0, found};
        const bool calculates = next.what != verb::put && next.what != verb::swap;
        const entry made{next.target.wanted(), next.target.key_list()[0],
                         calculates ? arithmetic(next.what, held, next.operand) : next.operand, who,
                         ++version};
        entries[{made.container.words(), made.key}] = made;
        changes.push_back({held ? event::kind::changed : event::kind::added, made});
        return calculates ? outcome{1, {made}} : outcome{1};
    }

    std::vector<outcome> apply(const batch& all, sb::name who, bool is_lenient) {
        const auto before = entries;
        std::vector<outcome> outcomes;
        std::vector<event> changes;
        try {
            for (const operation& next : all.operations()) {
                outcomes.push_back(step(next, who, changes));
                if (next.what == verb::swap && outcomes.back().count == 0 && !is_lenient)
                    throw sb::error(errc::conflict, "");
            }
        } catch (const sb::error&) {
            entries = before;
            throw;
        }
        for (watcher& each : watchers) {
            for (const event& change : changes) {
                if (each.is_awake && picks(*each.wanted.changes, change.entry))
                    each.events.push_back(change);
            }
        }
        return outcomes;
    }

    [[nodiscard]] bool holds(const trigger& condition) const {
        std::vector<std::int64_t> numbers;
        for (const counter& each : condition.counters) {
            const auto found = select(query::exactly(each.container).keys(each.key));
            if (found.empty() || found[0].value.type() != value::kind::integer) return false;
            numbers.push_back(found[0].value.as<std::int64_t>());
        }
        if (condition.when == trigger::test::equal) return numbers[0] == numbers[1];
        return condition.when == trigger::test::at_least ? numbers[0] >= condition.level
                                                         : numbers[0] <= condition.level;
    }

    /// Fires triggers and starts watches.
    void settle() {
        for (auto& [called, each] : alarms) {
            const bool held = std::exchange(each.held, holds(each.condition));
            if (each.held && !held && (each.fired == 0 || each.condition.repeats)) ++each.fired;
        }
        for (watcher& each : watchers) {
            const auto gate = alarms.find(each.wanted.trigger_name.value_or(""));
            if (gate != alarms.end() && gate->second.fired != 0) each.fired = gate->second.fired;
            if (each.is_awake || (each.wanted.trigger_name && each.fired == 0)) continue;
            each.is_awake = true;
            if (!each.wanted.wants_existing) continue;
            for (const entry& found : select(*each.wanted.changes))
                each.events.push_back({event::kind::existing, found});
        }
    }

    std::map<std::pair<std::vector<std::string>, std::string>, entry> entries;
    std::map<std::string, alarm> alarms;
    std::list<watcher> watchers;
    std::uint64_t version = 0;
};

/// Does the same random things to a store and to the model.
class history {
public:
    /// `seen` counts the kinds of thing that happened.
    history(std::uint64_t seed, std::map<std::string, int>& seen) : dice_(seed), seen_(&seen) {}

    void step() {
        const std::size_t choice = dice_.below(100);
        if (choice < 70) {
            apply();
        } else if (choice < 82) {
            change_watchers();
        } else if (choice < 99) {
            change_triggers();
        } else {
            drop();
        }
        naive_.settle();
        compare_watchers();
        compare_contents();
    }

    void drop() {
        real_.drop("s", writer);
        naive_.apply(batch().erase(query()), writer, false);
        compare_watchers();
        for (const model::watcher& each : naive_.watchers) REQUIRE(each.real.is_dropped);
        REQUIRE(real_.observers_of("s") == 0);
        naive_.watchers.clear();
        naive_.alarms.clear();
    }

private:
    // Some of these would be confused if tokens and keys were merely joined.
    tokens some_of(std::initializer_list<const char*> words) {
        std::vector<std::string> chosen;
        for (const char* word : words) {
            if (dice_.one_in(3)) chosen.emplace_back(word);
        }
        return tokens(chosen);
    }
    tokens any_container() { return some_of({"b", "a", "ab"}); }
    std::string any_key() { return dice_.among({"k", "k", "k", "", "*"}); }
    std::string any_trigger() { return dice_.among({"t", "u", "v"}); }
    counter any_counter() { return {some_of({"a"}), any_key()}; }

    value any_value() {
        if (!dice_.one_in(4)) return dice_.among({-1, 0, 1, 1, 2});
        return dice_.among<value>({largest, smallest, 0.0, 1.5, "text", true});
    }

    query any_query() {
        const query wanted =
            dice_.among({&query::all_of, &query::any_of, &query::exactly})(any_container());
        return wanted.keys(some_of({"k", "", "*"}));
    }

    void add_operation(batch& to) {
        const tokens container = any_container();
        const std::string key = any_key();
        const value given = any_value();
        const std::size_t choice = dice_.below(12);
        if (choice == 0) {
            to.get(any_query());
        } else if (choice == 1) {
            to.erase(any_query());
        } else if (choice == 2) {
            to.compare_and_swap(container, key, any_value(), given);
        } else {
            const auto call =
                dice_.among({&batch::put, &batch::put, &batch::put_if_absent, &batch::add,
                             &batch::subtract, &batch::multiply, &batch::divide});
            (to.*call)(container, key, given);
        }
    }

    void apply() {
        batch all;
        for (std::size_t count = dice_.below(5); count > 0; --count) add_operation(all);
        const sb::name who{1, static_cast<int>(dice_.below(4))};
        const bool is_lenient = dice_.one_in(2);
        const auto apply_really = [&] {
            return real_.apply("s", all.operations(), who, is_lenient);
        };
        std::vector<outcome> expected;
        try {
            expected = naive_.apply(all, who, is_lenient);
        } catch (const sb::error& failure) {
            ++(*seen_)[failure.code().message()];
            throws(apply_really, failure.code(), "in segment 's'");
            return;
        }
        const std::vector<outcome> got = apply_really();
        REQUIRE(got.size() == expected.size());
        for (std::size_t i = 0; i < got.size(); ++i) {
            REQUIRE(got[i].count == expected[i].count);
            REQUIRE(got[i].entries == expected[i].entries);
        }
    }

    void change_watchers() {
        if (naive_.watchers.size() > dice_.below(8)) naive_.watchers.pop_front();
        model::watcher& added = naive_.watchers.emplace_back();
        added.wanted = {any_query(), dice_.one_in(2)};
        if (dice_.one_in(2)) added.wanted.trigger_name = any_trigger();
        real_.observe(added.real, "s", added.wanted);
    }

    void change_triggers() {
        const std::string called = any_trigger();
        if (dice_.one_in(5)) {
            const auto remove = [&] { real_.remove_trigger("s", called); };
            if (naive_.alarms.erase(called) != 0) return remove();
            throws(remove, errc::not_found, called);
            return;
        }
        auto condition =
            dice_.among({trigger::at_least(any_counter(), 1), trigger::at_most(any_counter(), 0),
                         trigger::equal(any_counter(), any_counter())});
        if (dice_.one_in(2)) condition = condition.repeating();
        const auto define = [&] { real_.define_trigger("s", called, condition, writer); };
        const auto place = naive_.alarms.try_emplace(called, model::alarm{condition}).first;
        if (place->second.condition == condition) return define();
        throws(define, errc::conflict, called);
    }

    void compare_watchers() {
        for (model::watcher& each : naive_.watchers) {
            REQUIRE(each.real.events == each.events);
            REQUIRE(each.real.fired == each.fired);
            for (const event& change : each.events)
                ++(*seen_)[(each.wanted.trigger_name ? "gated " : "") + to_string(change.what)];
            if (each.fired > 1) ++(*seen_)["fired again"];
            each.events.clear();
            each.real.events.clear();
        }
    }

    void compare_contents() {
        const query wanted = any_query();
        std::vector<tokens> containers;
        for (const entry& each : naive_.select(wanted)) {
            if (containers.empty() || containers.back() != each.container)
                containers.push_back(each.container);
        }
        REQUIRE(real_.list("s", wanted) == containers);
        REQUIRE(real_.select("s", wanted) == naive_.select(wanted));
        REQUIRE(real_.select("s", query()) == naive_.select(query()));
        REQUIRE(real_.segments().empty() == naive_.entries.empty());
        std::size_t bytes = 0;
        for (const auto& [place, each] : naive_.entries) bytes += weight_of(each);
        REQUIRE(real_.bytes() == bytes);
    }

    test::dice dice_;
    std::map<std::string, int>* seen_;
    store real_{no_limit};
    model naive_;
};

}  // namespace

TEST_CASE("the store agrees with a naive model") {
    std::map<std::string, int> seen;
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
        history both(seed, seen);
        for (int step = 0; step < 300; ++step) {
            CAPTURE(seed, step);
            both.step();
        }
        both.drop();
    }
    for (const char* what :
         {"conflict", "overflow", "division by zero", "wrong type", "existing", "added", "changed",
          "erased", "gated existing", "gated changed", "fired again"}) {
        CAPTURE(what);
        CHECK(seen[what] >= 5);
    }
}
