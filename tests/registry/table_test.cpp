#include <map>
#include <string>
#include <vector>

#include "registry/table_shelf.hpp"
#include "store_case.hpp"
#include "support/cluster.hpp"
#include "support/dice.hpp"

namespace {

using namespace store_case;

table opened(const table_reference& reference) {
    return table(sb::shared_bytes(sb::buffer(sb::bytes_view(reference.bytes))));
}

}  // namespace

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
