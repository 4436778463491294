#include <vector>

#include <sideband/core/pack.hpp>
#include <sideband/cr/sections.hpp>
#include <sideband/cr/store.hpp>

#include "cr/store/manifest_json.hpp"
#include "support/scratch.hpp"

namespace test {
namespace {

namespace cr = sb::cr;
using numbers = std::vector<cr::snapshot_number>;

sb::task<cr::manifest> take_snapshot(sb::io::loop& loop, cr::store& into) {
    const cr::draft made = co_await into.begin();
    const std::vector<cr::section> sections{{"key", "text", sb::to_bytes("value")}};
    const cr::stored_file file =
        co_await cr::write_sections(loop, made.directory, "rank-0", sections);
    cr::manifest contents;
    contents.ranks = {{file}};
    co_await into.commit(made, contents);
    co_return contents;
}

sb::task<> take_snapshots(sb::io::loop& loop, cr::store& into, int count) {
    for (int i = 0; i < count; ++i) co_await take_snapshot(loop, into);
}

std::string names_in(const std::string& directory) {
    std::vector<std::string> names;
    for (const auto& each : fs::directory_iterator(directory))
        names.push_back(each.path().filename());
    std::ranges::sort(names);
    std::string all;
    for (const std::string& each : names) all += (all.empty() ? "" : " ") + each;
    return all;
}

}  // namespace

TEST_CASE("a manifest comes back byte for byte") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        cr::store snapshots(loop, here + "/new/./parents/");
        CHECK(snapshots.directory() == here + "/new/parents");
        CHECK(fs::status(snapshots.directory()).permissions() == fs::perms::owner_all);
        cr::manifest written;
        written.checkpointer = "state";
        written.programs = {sb::program("./caf\xc3\xa9", "", "\xff\xfe", "a \"b\"\n\\")
                                .set_count(3)
                                .set_variable("N\xe9", "\xed\xa0\x80")
                                .set_directory("/\x80")};
        written.options = {{"every", "5s"}, {"\xc0", std::string(1, '\0')}};
        written.job = {{"job", ~std::uint64_t{0}, ~std::uint64_t{0}}};
        written.ranks = {{}, {{"a", 1, 2}, {"b", 3, 4}}};
        const cr::draft made = co_await snapshots.begin();
        co_await snapshots.commit(made, written);
        CHECK(written.created_seconds > 1'600'000'000);
        const cr::manifest found = co_await snapshots.read(1);
        CHECK(sb::pack(found).text() == sb::pack(written).text());
        co_await fails(snapshots.read(2), sb::errc::not_found, "has no snapshot 2");
    });
}

TEST_CASE("a change to any byte of a manifest is found") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        cr::store snapshots(loop, here);
        co_await take_snapshot(loop, snapshots);
        const std::string path = snapshots.path_of(1) + "/manifest.json";
        const std::string whole = contents_of(path);
        for (std::size_t offset = 0; offset < whole.size(); ++offset) {
            flip_bit(path, offset);
            co_await fails(snapshots.read(1), cr::damaged(), path);
            put(path, whole.substr(0, offset));
            co_await fails(snapshots.read(1), cr::damaged(), path);
            put(path, whole);
        }
    });
}

TEST_CASE("a manifest with a sound checksum must still make sense") {
    cr::manifest written;
    written.programs = {sb::program("a").set_count(7)};
    written.job = {{"rank-0", 5, 0xabc}};
    const auto refused = [&](std::string_view part, const std::string& other, const char* words) {
        std::string text = cr::to_json_text(written);
        cr::seal_manifest(text.replace(text.find(part, text.find("format")), part.size(), other));
        throws([&] { return cr::from_json_text(text, "path"); }, cr::damaged(), words);
    };
    refused("7,", "4294967303,", "out of range");
    refused("7,", "1e300,", "whole number");
    refused("5,", "-5,", "out of range");
    refused("rank-0", "../secret", "outside its snapshot");
    refused("abc", "abx", "not a number");
    refused("7,", std::string(50'000, '[') + std::string(50'000, ']') + ',', "more than 16 deep");
    refused("7,", "[[7]],", "whole number");
}

TEST_CASE("two stores cannot share a directory") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        std::optional<cr::store> first(std::in_place, loop, here);
        const std::string token = first->token();
        throws([&] { return cr::store(loop, here).token(); }, sb::errc::conflict,
               "in use by another job (process " + std::to_string(::getpid()));
        co_await cr::check_same_directory(loop, here, token);
        co_await fails(cr::check_same_directory(loop, here + "/other", token), sb::errc::not_found,
                       "all hosts share");
        first.reset();
        const cr::store second(loop, here);
        co_await fails(cr::check_same_directory(loop, here, token), sb::errc::not_found);
    });
}

TEST_CASE("a directory that cannot be used is refused by name") {
    scratch here;
    put(here.path + "/file", "");
    throws([&] { return cr::store(here.loop, here.path + "/file").token(); },
           make_error_code(std::errc::not_a_directory), here.path + "/file");
    throws([&] { return cr::store(here.loop, "").token(); }, sb::errc::invalid_argument);
}

TEST_CASE("a draft counts for nothing until it is committed, and its debris is cleared") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        {
            cr::store killed(loop, here);
            const cr::draft made = co_await killed.begin();
            put(made.directory + "/rank-0", "half");
        }
        cr::store snapshots(loop, here);
        co_await fails(snapshots.newest(), sb::errc::not_found, "holds no snapshot");
        co_await take_snapshot(loop, snapshots);
        const cr::draft failed = co_await snapshots.begin();
        cr::manifest contents;
        std::optional<file_size_limit> limit(10);
        const auto committed = co_await sb::as_result(snapshots.commit(failed, contents));
        limit.reset();
        CHECK(committed.code() == std::errc::file_too_large);
        co_await snapshots.abandon(failed);
        CHECK(names_in(here) == ".sideband-lock snapshot-000001");
        const cr::manifest newest = co_await snapshots.newest();
        co_await snapshots.verify(newest);
    });
}

TEST_CASE("the newest whole snapshot is chosen, and with none every reason is given") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        cr::store snapshots(loop, here);
        co_await take_snapshots(loop, snapshots, 4);
        fs::remove(snapshots.path_of(4) + "/manifest.json");
        fs::resize_file(snapshots.path_of(3) + "/rank-0", 1);
        cr::manifest chosen = co_await snapshots.newest();
        CHECK(chosen.number == 2);
        CHECK(snapshots.rejected().size() == 2);
        snapshots.reject(2, "two is bad");
        chosen = co_await snapshots.newest();
        CHECK(chosen.number == 1);
        snapshots.reject(1, "one is bad");
        const sb::error none =
            co_await fails(snapshots.newest(), cr::damaged(), "no whole snapshot");
        for (const char* reason :
             {"000004/manifest.json is missing", "000003/rank-0", "two", "one"})
            CHECK(mentions(none.what(), reason));
    });
}

TEST_CASE("pruning keeps the newest, and all that is not a snapshot") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        fs::create_directory(here + "/snapshot-000001");
        put(here + "/snapshot-000001/thesis.tex", "mine");
        put(here + "/snapshot-2", "mine");
        put(here + "/notes", "mine");
        cr::store snapshots(loop, here);
        co_await take_snapshots(loop, snapshots, 4);
        snapshots.reject(4, "damaged");
        co_await snapshots.prune(2);
        numbers left = co_await snapshots.list();
        CHECK(left == numbers{1, 3, 4, 5});
        co_await snapshots.prune(1);
        CHECK(names_in(here) == ".sideband-lock notes snapshot-000001 snapshot-000005 snapshot-2");
        CHECK(contents_of(here + "/snapshot-000001/thesis.tex") == "mine");
    });
}

}  // namespace test
