#include <array>
#include <cmath>
#include <string>
#include <vector>

#include <sideband/registry/collective_wait.hpp>
#include <sideband/registry/group.hpp>

#include "store_case.hpp"

using namespace store_case;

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
    CHECK(value(std::nan("")) == value(std::nan("")));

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

TEST_CASE("an empty list of keys selects nothing") {
    store contents(no_limit);
    const batch both = batch().put("c", "k", 1).erase(query().keys(std::vector<std::string>()));
    contents.apply("s", both.operations(), writer);
    CHECK(contents.select("s", query()).size() == 1);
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
        contents.define_trigger("s", word(size), trigger::at_least(counter(), 1), writer);
    });
    check_limit(max_tokens, "64 tokens", [&](auto count) {
        std::vector<std::string> words;
        while (words.size() < count) words.push_back(word(words.size()));
        put("s", tokens(words), "k");
    });
    check_limit(max_value_size, "a value", check_value_size);
    check_limit(max_query_keys, "65536 keys", [&](auto count) {
        std::vector<std::string> keys;
        while (keys.size() < count) keys.push_back(std::to_string(keys.size()));
        static_cast<void>(contents.list("s", query().keys(keys)));
    });
    check_limit(max_trigger_counters, "4096 counters", [&](auto count) {
        contents.define_trigger("s", "wide", trigger::equal(std::vector<counter>(count)), writer);
    });
    throws([&] { contents.define_trigger("s", "t", trigger(), writer); }, errc::invalid_argument,
           "too few");
}

TEST_CASE("no request or watch is given more than a reply may hold") {
    const std::string large(1000, 'x');
    store contents(no_limit, 2 * weight_of("c", "1", large));
    const auto apply = [&](const batch& all) {
        return contents.apply("s", all.operations(), writer, true);
    };
    const auto refuses = [&](const batch& all) {
        throws([&] { return apply(all); }, errc::limit_exceeded, "bytes of entries");
    };
    apply(batch().put("c", "1", large).put("c", "2", large));
    CHECK(apply(batch().get(query()))[0].count == 2);
    refuses(batch().put("c", "3", 3).get(query()));
    refuses(batch().get(query()).get(query().keys("1")));
    refuses(batch().get(query()).put_if_absent("c", "1", 1));

    apply(batch().put("c", "3", 3).put(large + large + large, "4", 4));
    throws([&] { return contents.list("s", query()); }, errc::limit_exceeded);
    recorder late;
    contents.observe(late, "s", {query(), true});
    CHECK(late.events.empty());
    CHECK(late.refusal.value().code() == errc::limit_exceeded);
    CHECK(apply(batch().erase(query()))[0].count == 4);
}

TEST_CASE("a query by key alone looks only at what has the key") {
    entry_set entries;
    for (int each = 0; each < 100; ++each) entries.assign({std::to_string(each), "common"});
    const auto count = [&](const query& wanted) {
        return entries.select(wanted, {.looks = {4, "looks"}}).size();
    };
    entries.assign({"7", "rare"});
    CHECK(count(query().keys("rare")) == 1);
    entries.assign({"new", "rare"});
    CHECK(count(query().keys("rare")) == 2);
    entries.erase({"7", "rare"});
    CHECK(count(query().keys("rare")) == 1);
    throws([&] { return count(query().keys("common")); }, errc::limit_exceeded, "4 looks");
}

TEST_CASE("tokens that arrive out of order are refused") {
    const std::vector<std::string> repeated{"a", "a"};
    const auto forged = sb::unpack<tokens>(sb::pack(std::tie(repeated)));
    store contents(no_limit);
    throws([&] { return contents.apply("s", batch().put(forged, "k", 1).operations(), writer); },
           errc::invalid_argument, "out of order");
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

TEST_CASE("a restore replaces the triggers that its job has defined, and no others") {
    const auto at = [](int level) { return trigger::at_least(counter("c", "k"), level); };
    store contents(no_limit);
    contents.apply("s", batch().put("c", "k", 10).operations(), writer);
    contents.define_trigger("s", "moved", at(100), writer);
    const store::saved_segment saved = contents.save("s");

    store restarted(no_limit);
    restarted.define_trigger("s", "moved", at(5), writer);
    restarted.define_trigger("s", "removed", at(5), writer);
    restarted.define_trigger("s", "another's", at(50), {writer.job + 1, 0});
    restarted.restore("s", saved, {writer.job, sb::any_rank});
    const std::vector<store::saved_trigger> found = restarted.save("s").triggers;
    REQUIRE(found.size() == 2);
    for (const store::saved_trigger& each : found) {
        CHECK(each.condition == at(each.called == "moved" ? 100 : 50));
        CHECK(each.fired == 0);
    }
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
