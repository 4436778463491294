#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sideband/core/combine.hpp>
#include <sideband/registry/collective_wait.hpp>

#include "registry/modex_client.hpp"
#include "registry/store_service.hpp"
#include "registry/table_shelf.hpp"
#include "support/cluster.hpp"
#include "support/dice.hpp"

namespace {

using namespace sb::registry;
using sb::errc;
using test::throws;
using verb = operation::kind;

constexpr sb::name writer{1, 0};
constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();
constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t smallest = std::numeric_limits<std::int64_t>::min();

struct recorder final : store::observer {
    void on_event(const event& change) override { events.push_back(change); }
    void on_fired(std::uint64_t times) override { fired = times; }
    void on_dropped() override { is_dropped = true; }

    std::vector<event> events;
    std::uint64_t fired = 0;
    bool is_dropped = false;
};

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
        const auto define = [&] { real_.define_trigger("s", called, condition); };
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

/// A store that is served to two endpoints, and whose jobs all have 100 ranks.
struct served_store {
    explicit served_store(test::cluster& world)
        : serving(world.add()), first(world.add()), second(world.add()) {
        serve_store(serving, contents, tools, [](sb::job_id /*job*/) { return true; });
        serving.serve<size_request>([](sb::name /*client*/, size_request) { return 100; });
    }
    served_store(served_store&&) = delete;
    ~served_store() { serving.stop_serving(); }

    server_link link(sb::oob::rpc& from) const { return {&from, serving.carrier().id()}; }

    store contents{no_limit};
    tool_watches tools;
    sb::oob::rpc serving;
    sb::oob::rpc first;
    sb::oob::rpc second;
};

sb::task<> one_subscription(test::cluster& world) {
    served_store head(world);
    modex_client reader(head.link(head.first));
    const std::string shared(modex_segment);
    const sb::modex_key key("k");
    std::vector<sb::task<sb::shared_bytes>> gets;
    gets.reserve(100);
    for (int rank = 0; rank < 100; ++rank) gets.push_back(reader.get({7, rank}, key));
    const auto publish = [&]() -> sb::task<> {
        co_await test::until([&] { return head.contents.observers_of(shared) != 0; });
        for (int rank = 0; rank < 100; ++rank) {
            const sb::name owner{7, rank};
            head.contents.publish(shared,
                                  {tokens_of(owner), key.spelling(), to_string(owner), owner});
        }
    };
    const auto both = co_await sb::when_all(sb::when_all(gets), publish());
    for (int rank = 0; rank < 100; ++rank)
        CHECK(std::get<0>(both).at(rank).text() == "7." + std::to_string(rank));
    CHECK(head.contents.observers_of(shared) == 1);
}

sb::task<> watches_end(test::cluster& world) {
    served_store head(world);
    const segment staying(head.link(head.first), "s");
    const segment leaving(head.link(head.second), "s");
    co_await leaving.put("c", "k", 1);
    std::optional<watch> dropped = co_await staying.watch(query());
    const watch kept = co_await leaving.watch(query());
    co_await test::fails(
        sb::with_timeout(staying.wait_for("c", "absent"), std::chrono::milliseconds(5)),
        errc::timed_out, "'absent' of {c} in segment 's'");
    CHECK(head.contents.observers_of("s") == 2);

    dropped.reset();
    co_await test::until([&] { return head.contents.observers_of("s") == 1; });
    co_await head.second.carrier().close();
    co_await test::until([&] { return head.contents.observers_of("s") == 0; });
    const std::optional<value> left = co_await staying.get("c", "k");
    CHECK(left == std::optional<value>(1));

    // With the server gone, nothing waits.
    modex_client reader(head.link(head.first));
    co_await head.serving.carrier().close();
    co_await test::fails(staying.wait_for("c", "absent"), errc::peer_lost);
    co_await test::fails(reader.get({7, 0}, "k"), errc::peer_lost);
}

table opened(const table_reference& reference) {
    return table(sb::shared_bytes(sb::buffer(sb::bytes_view(reference.bytes))));
}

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

TEST_CASE("values keep their types") {
    const std::vector<std::string> words{"a", "b"};
    const std::array<std::byte, 2> bytes{std::byte{1}, std::byte{0xab}};
    const std::vector<value> all{true, short{-3}, 0.5F, "text", bytes, words};
    CHECK(sb::unpack<std::vector<value>>(sb::pack(all)) == all);
    for (std::size_t i = 0; i < all.size(); ++i)
        CHECK(all[i].type() == static_cast<value::kind>(i));
    CHECK(all[1].as<long>() == -3);
    CHECK(all[2].as<double>() == 0.5);
    CHECK(all[3].as<std::string_view>() == "text");
    CHECK(all[4].as<sb::buffer>().size() == 2);
    CHECK(all[5].as<std::vector<std::string>>() == words);
    CHECK(to_string(all[0]) + to_string(all[1]) + to_string(all[4]) == "true-301ab");
    CHECK(value(~std::uint64_t{0}).as<std::uint64_t>() == ~std::uint64_t{0});
    CHECK(value(1) == value(1UL));
    CHECK(value(1) != value(1.0));

    throws([&] { return all[3].as<int>(); }, errc::wrong_type, "string, not integer");
    throws([&] { return all[1].as<bool>(); }, errc::wrong_type);
    throws([&] { return all[1].as<unsigned>(); }, errc::overflow, "-3");
    throws([&] { return value(256).as<std::uint8_t>(); }, errc::overflow);
}

TEST_CASE("the order and repeats of tokens and of ranks do not matter") {
    CHECK(tokens("b", "a", "b") == tokens("a", "b"));
    CHECK(tokens("") != tokens());
    CHECK(sb::group(2, 0, 2) == sb::group(0, 2));
    CHECK(to_string(collective_wait{"fence", 3, {1, 4, 5, 6, 9}}) ==
          "fence 3, which lacks ranks 1, 4-6, 9");
}

TEST_CASE("arithmetic at the edges fails and says where") {
    store contents(no_limit);
    const auto refuses = [&](const batch& all, errc code, std::string_view words) {
        throws([&] { return contents.apply("s", all.operations(), writer); }, code, words);
        CHECK(contents.segments().empty());
    };
    refuses(batch().put("c", "k", smallest).divide("c", "k", -1), errc::overflow,
            "operation 1 of the batch, 'k' of {c} in segment 's'");
    refuses(batch().subtract("c", "k", smallest), errc::overflow, "overflows");
    refuses(batch().put("c", "k", 1e308).multiply("c", "k", 10.0), errc::overflow, "overflows");
    refuses(batch().divide("c", "k", -0.0), errc::division_by_zero, "zero");
}

TEST_CASE("each limit admits its size and refuses one more") {
    store contents(no_limit);
    const auto check_limit = [&](std::size_t limit, std::string_view words, auto attempt) {
        attempt(limit);
        throws([&] { attempt(limit + 1); }, errc::limit_exceeded, words);
    };
    const auto word = [](std::size_t size) { return std::string(size, 'x'); };
    const auto put = [&](const std::string& in, const tokens& container, const std::string& key) {
        contents.apply(in, batch().put(container, key, 1).operations(), writer);
    };
    check_limit(max_word_size, "a segment's name", [&](auto size) { put(word(size), "c", "k"); });
    check_limit(max_word_size, "a token", [&](auto size) { put("s", word(size), "k"); });
    check_limit(max_word_size, "a key has at most 4096 bytes, not 4097",
                [&](auto size) { put("s", "c", word(size)); });
    check_limit(max_word_size, "a trigger's name", [&](auto size) {
        contents.define_trigger("s", word(size), trigger::at_least(counter(), 1));
    });
    check_limit(max_tokens, "64 tokens", [&](auto count) {
        std::vector<std::string> words;
        while (words.size() < count) words.push_back(word(words.size()));
        put("s", tokens(words), "k");
    });
    check_limit(max_value_size, "a value", check_value_size);
    throws([&] { contents.define_trigger("s", "t", trigger()); }, errc::invalid_argument,
           "too few");
}

TEST_CASE("a full store refuses only what would grow it") {
    store contents(2000);
    const std::string large(1000, 'x');
    const auto apply = [&](const batch& all) {
        return contents.apply("s", all.operations(), writer);
    };
    apply(batch().put("c", "count", 0).put("c", "first", large));
    const std::size_t used = contents.bytes();
    throws([&] { apply(batch().add("c", "count", 1).put("c", "second", large)); },
           errc::limit_exceeded, "registry_limit");
    CHECK(contents.bytes() == used);

    contents.publish("modex", {"c", "k", large + large, writer});
    CHECK(apply(batch().add("c", "count", 1))[0].entries[0].value == value(1));
    CHECK(apply(batch().put("c", "first", "small"))[0].count == 1);
}

TEST_CASE("segments are apart") {
    store contents(no_limit);
    recorder other;
    contents.observe(other, "b", {query()});
    for (const char* called : {"c", "a"})
        contents.apply(called, batch().put("c", "k", called).operations(), writer);
    CHECK(contents.segments() == std::vector<std::string>{"a", "c"});
    contents.drop("a", writer);
    CHECK(contents.select("c", query()).at(0).value == value("c"));
    CHECK((other.events.empty() && !other.is_dropped));
}

TEST_CASE("a table finds its rows in place, and refuses to be read when cut short") {
    const std::vector<table::row> rows{
        {0, "", sb::to_bytes("abc"), 1}, {0, "k", {}, 2}, {3, "k", sb::to_bytes("z"), 3}};
    const sb::shared_bytes block(table::build(rows));
    const table whole(block);
    for (const table::row& each : rows) {
        const table::row found = whole.find(each.rank, each.key).value();
        CHECK(test::same(found.value, each.value));
        CHECK(found.version == each.version);
        CHECK((found.value.data() - block.data()) % 8 == 0);
    }
    CHECK((!whole.find(0, "j") && !whole.find(2, "k") && !whole.find(4, "")));

    // The last 6 bytes are padding.
    for (std::size_t size = 0; size < block.size() - 6; ++size) {
        throws([&] { return table(block.share(block.bytes().first(size))).at(2); },
               errc::protocol_violation);
    }
}

TEST_CASE("fence layers stay few, and give the newest of each entry") {
    const test::cluster world(test::medium::simulator);
    table_shelf shelf(world.loop.backend(), "");
    fence_layers layers;
    test::dice dice(1);
    std::map<std::pair<int, std::string>, std::uint64_t> newest;
    std::uint64_t version = 0;
    CHECK(layers.seal(shelf, 2).empty());
    for (int fence = 0; fence < 150; ++fence) {
        for (std::size_t count = dice.magnitude(4); count > 0; --count) {
            const auto rank = static_cast<int>(dice.below(8));
            const std::string key = std::to_string(dice.below(30));
            newest[{rank, key}] = ++version;
            layers.record(rank, {{}, key, std::to_string(version), writer, version});
        }
        const std::vector<shelved_table> sealed = layers.seal(shelf, 2);
        REQUIRE(sealed.size() <= 8);
        REQUIRE(layers.seal(shelf, 2) == sealed);
        std::map<std::pair<int, std::string>, std::uint64_t> found;
        std::uint64_t last_id = 0;
        for (const shelved_table& each : sealed) {
            REQUIRE(std::exchange(last_id, each->id) < each->id);
            const table layer = opened(*each);
            for (std::size_t i = 0; i < layer.size(); ++i)
                found[{layer.at(i).rank, std::string(layer.at(i).key)}] = layer.at(i).version;
        }
        REQUIRE(found == newest);
    }
}

TEST_CASE("a hundred readers of a job's modex share one subscription") {
    test::run_on(test::medium::simulator, one_subscription);
}

TEST_CASE("watches and waits end with their client, and its entries stay") {
    test::run_on(test::medium::simulator, watches_end);
}
