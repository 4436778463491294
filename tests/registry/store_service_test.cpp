#include "registry/store_service.hpp"

#include <optional>
#include <string>
#include <vector>

#include <sideband/core/combine.hpp>

#include "registry/modex_client.hpp"
#include "store_case.hpp"
#include "support/cluster.hpp"

namespace {

using namespace store_case;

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

/// Each is more than a watch may fall behind, and the second comes while the first is unread.
sb::task<> large_batches(test::cluster& world) {
    constexpr int count = 80;
    served_store head(world);
    watch news = co_await segment(head.link(head.first), "s").watch(query());
    batch many;
    for (int each = 0; each < count; ++each) many.put("c", "k", std::string(256 * test::kib, 'x'));
    for (int round = 0; round < 2; ++round) head.contents.apply("s", many.operations(), writer);
    for (std::uint64_t version = 1; version <= 2 * std::uint64_t{count}; ++version) {
        const event change = co_await news.next();
        REQUIRE(change.entry.version == version);
    }
}

sb::task<> full_modex(test::cluster& world) {
    served_store head(world);
    modex_client own(head.link(head.first));
    // Restored entries count too, and these need no memory.
    for (const char* key : {"key a", "key b", "key c", "key d"}) {
        sb::buffer untouched;
        untouched.reset((max_modex_bytes / 4) - 500, max_modex_bytes / 4);
        own.remember(key, std::move(untouched));
    }
    const std::string value(1000, 'x');
    own.put("fits", value);
    own.put("fits", value);
    throws([&] { own.put("more", value); }, errc::limit_exceeded, "one process's modex");
    CHECK(!own.try_get(head.first.carrier().id(), "more"));
    co_return;
}

}  // namespace

TEST_CASE("large batches do not overrun a watch") {
    test::run_on(test::medium::ipv4, large_batches);
}

TEST_CASE("what one process puts in the modex is limited") {
    test::run_on(test::medium::simulator, full_modex);
}

TEST_CASE("a hundred readers of a job's modex share one subscription") {
    test::run_on(test::medium::simulator, one_subscription);
}

TEST_CASE("watches and waits end with their client, and its entries stay") {
    test::run_on(test::medium::simulator, watches_end);
}
