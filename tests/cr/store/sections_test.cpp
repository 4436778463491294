#include <array>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include <sys/mman.h>
#include <sys/wait.h>

#include <sideband/core/combine.hpp>
#include <sideband/cr/sections.hpp>

#include "support/scratch.hpp"

namespace test {
namespace {

namespace cr = sb::cr;
using namespace std::chrono_literals;
using namespace std::string_literals;

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

std::string random_text(std::size_t size) {
    std::mt19937_64 dice(size);
    std::vector<std::uint64_t> words((size / 8) + 1);
    for (std::uint64_t& word : words) word = dice();
    return {reinterpret_cast<const char*>(words.data()), size};
}

std::vector<cr::section> sections_of(const std::vector<std::string>& texts) {
    std::vector<cr::section> sections;
    sections.reserve(texts.size());
    for (const std::string& each : texts)
        sections.push_back({std::to_string(sections.size()), "text", sb::to_bytes(each)});
    return sections;
}

sb::task<std::vector<std::string>> read_back(sb::io::loop& loop, const std::string& directory,
                                             const cr::stored_file& file) {
    const auto headings = co_await cr::read_headings(loop, directory, file);
    std::vector<std::string> texts;
    texts.reserve(headings.size());
    std::vector<sb::writable_bytes> into;
    into.reserve(headings.size());
    for (const cr::section_heading& each : headings)
        into.push_back(std::as_writable_bytes(std::span(texts.emplace_back(each.size, '?'))));
    co_await cr::read_sections(loop, directory, file, into);
    co_return texts;
}

}  // namespace

TEST_CASE("sections come back as they were, at every size around a block's") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        constexpr std::size_t overhead = 24 + (3 * 29) + 5;
        const std::array<std::size_t, 8> file_sizes{
            overhead,           4096,         (2 * mebibyte) - 1,  2 * mebibyte,
            (2 * mebibyte) + 1, 8 * mebibyte, (8 * mebibyte) + 77, (21 * mebibyte) + 4095};
        for (const std::size_t size : file_sizes) {
            const std::vector<std::string> texts{"", random_text(size - overhead), "after"};
            const std::vector<cr::section> sections = sections_of(texts);
            const cr::stored_file file =
                co_await cr::write_sections(loop, here, std::to_string(size), sections);
            CHECK(file.size == size);
            CHECK(fs::file_size(here + '/' + file.name) == size);
            const std::vector<std::string> found = co_await read_back(loop, here, file);
            CHECK((found == texts));
        }
    });
}

TEST_CASE("a file of sections is private, and keeps names and types of any bytes") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        const std::vector<cr::section> sections{{"\xff\0k"s, "", sb::to_bytes("12")}};
        const cr::stored_file file = co_await cr::write_sections(loop, here, "f", sections);
        const auto headings = co_await cr::read_headings(loop, here, file);
        REQUIRE(headings.size() == 1);
        CHECK(headings[0].name == "\xff\0k"s);
        CHECK(headings[0].type.empty());
        CHECK(fs::status(here + "/f").permissions() ==
              (fs::perms::owner_read | fs::perms::owner_write));
        co_await fails(cr::read_sections(loop, here, file, {}), sb::errc::invalid_argument);
        co_await fails(cr::write_sections(loop, here, "f", sections),
                       make_error_code(std::errc::file_exists), here + "/f");
    });
}

TEST_CASE("a change to any byte of a file is found") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        const std::vector<std::string> texts{"first", "second"};
        const std::vector<cr::section> sections = sections_of(texts);
        const cr::stored_file file = co_await cr::write_sections(loop, here, "f", sections);
        const cr::part files{file};
        for (std::size_t offset = 0; offset < file.size; ++offset) {
            flip_bit(here + "/f", offset);
            co_await fails(read_back(loop, here, file), cr::damaged(), here + "/f is damaged");
            co_await fails(cr::verify(loop, here, files), cr::damaged(), "checksum");
            flip_bit(here + "/f", offset);
        }
        co_await cr::verify(loop, here, files);
        fs::resize_file(here + "/f", file.size - 1);
        co_await fails(read_back(loop, here, file), cr::damaged(), "bytes, and had");
        fs::remove(here + "/f");
        co_await fails(read_back(loop, here, file), cr::damaged(), "is missing");
    });
}

TEST_CASE("a write that does not fit fails with the cause and the path") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        const std::array<std::size_t, 2> sizes{100'000, 5 * mebibyte};
        for (const std::size_t size : sizes) {
            const std::vector<std::string> texts{random_text(size)};
            const std::vector<cr::section> sections = sections_of(texts);
            const std::string name = std::to_string(size);
            std::optional<file_size_limit> limit(size / 2);
            const auto written =
                co_await sb::as_result(cr::write_sections(loop, here, name, sections));
            limit.reset();
            REQUIRE(written.code() == std::errc::file_too_large);
            CHECK(mentions(written.error().what(), fmt::format("{}/{}", here, name)));
        }
    });
}

TEST_CASE("a background write saves the state as it was, while the loop does not run") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        struct memory_kind {
            std::size_t size;
            int sharing;
            int advice;
        };
        // A copy; a fork; and two that a fork would get wrong.
        constexpr std::array<memory_kind, 4> kinds{{{mebibyte, MAP_PRIVATE, MADV_NORMAL},
                                                    {33 * mebibyte, MAP_PRIVATE, MADV_NORMAL},
                                                    {33 * mebibyte, MAP_SHARED, MADV_NORMAL},
                                                    {33 * mebibyte, MAP_PRIVATE, MADV_DONTFORK}}};
        for (const memory_kind& kind : kinds) {
            const std::vector<std::string> before{random_text(kind.size), "the end"};
            void* const start = ::mmap(nullptr, kind.size, PROT_READ | PROT_WRITE,
                                       kind.sharing | MAP_ANONYMOUS, -1, 0);
            REQUIRE(::madvise(start, kind.size, kind.advice) == 0);
            std::memcpy(start, before[0].data(), kind.size);
            std::vector<cr::section> sections = sections_of(before);
            sections[0].bytes = {static_cast<std::byte*>(start), kind.size};
            cr::background_write writing(loop, here, "f", sections);
            std::memset(start, 'x', kind.size);
            ::munmap(start, kind.size);
            while (!contents_of(here + "/f").ends_with("the end"))
                std::this_thread::sleep_for(50ms);
            const cr::stored_file file = co_await writing.wait();
            const std::vector<std::string> found = co_await read_back(loop, here, file);
            CHECK((found == before));
            fs::remove(here + "/f");
        }
    });
}

TEST_CASE("a fork that writes reports its failure, and ends when it is abandoned") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        const std::string block(mebibyte, 'x');
        const std::vector<cr::section> sections(1024, {"", "", sb::to_bytes(block)});
        std::optional<cr::background_write> writing;
        writing.emplace(loop, here + "/missing", "f", sections);
        co_await fails(writing->wait(), make_error_code(std::errc::no_such_file_or_directory),
                       here + "/missing/f");
        writing.emplace(loop, here, "f", sections);
        CHECK(::waitpid(-1, nullptr, WNOHANG) == 0);
        writing.reset();
        CHECK(::waitpid(-1, nullptr, WNOHANG) == -1);
    });
}

TEST_CASE("a cancelled write stops early") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        const std::string block(mebibyte, 'x');
        const std::vector<cr::section> sections(1024, {"", "", sb::to_bytes(block)});
        co_await fails(sb::with_timeout(cr::write_sections(loop, here, "f", sections), 0s),
                       sb::errc::timed_out);
    });
}

TEST_CASE("another program's files are adopted with their checksums") {
    with_scratch([](sb::io::loop& loop, const std::string& here) -> sb::task<> {
        fs::create_directory(here + "/image");
        put(here + "/image/empty", "");
        put(here + "/image/pages", random_text(3 * mebibyte));
        const cr::part files = co_await cr::adopt_folder(loop, here, "image");
        REQUIRE(files.size() == 2);
        CHECK(files[0] == cr::stored_file{"image/empty", 0, 0x2d06'8005'38d3'94c2});
        co_await cr::verify(loop, here, files);
        flip_bit(here + "/image/pages", (3 * mebibyte) - 1);
        co_await fails(cr::verify(loop, here, files), cr::damaged(), "image/pages");
    });
}

}  // namespace test
