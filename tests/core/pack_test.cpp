#include <algorithm>
#include <cmath>
#include <deque>
#include <forward_list>
#include <limits>
#include <list>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include <sideband/core/unpack.hpp>

#include "support/dice.hpp"
#include "support/expect.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using enum sb::errc;

enum class colour : std::uint8_t { red, green };

struct point {
    int x = 0;
    double y = 0;

    friend bool operator==(const point&, const point&) = default;
};

struct report {
    sb::name from;
    std::string title;
    std::optional<point> where;
    std::map<std::string, std::vector<std::int16_t>> series;
    std::variant<std::monostate, colour, std::string> mark;
    std::array<bool, 2> flags{};
    point origin;

    friend bool operator==(const report&, const report&) = default;
};

class account {
public:
    explicit account(std::string owner = {}) : owner_(std::move(owner)) {}
    auto fields() { return std::tie(owner_, balance_); }

    friend bool operator==(const account&, const account&) = default;

private:
    std::string owner_;
    long balance_ = -5;
};

struct tree {
    std::vector<tree> branches;
};

report sample() {
    return {{3, 4}, "title", point{1, 2.5}, {{"a", {1, -2}}, {"b", {}}}, "mark", {true, false}, {}};
}

template <class... Values>
bool survive(const Values&... values) {
    return ((sb::unpack<Values>(sb::pack(values)) == values) && ...);
}

template <class... Numbers>
bool extremes_survive() {
    return (survive(std::numeric_limits<Numbers>::lowest(), std::numeric_limits<Numbers>::max()) &&
            ...);
}

template <class T>
void refuses(sb::bytes_view packed, sb::errc code, std::string_view words = {},
             std::source_location where = std::source_location::current()) {
    throws([&] { return sb::unpack<T>(packed); }, code, words, where);
}

std::string hex(const sb::buffer& packed) {
    std::string text;
    for (const std::byte each : packed) text += fmt::format("{:02x}", static_cast<int>(each));
    return text;
}

}  // namespace

TEST_CASE("numbers and other plain values survive packing") {
    CHECK(extremes_survive<char, std::int8_t, std::int16_t, std::int32_t, std::int64_t>());
    CHECK(extremes_survive<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>());
    CHECK(extremes_survive<float, double, bool>());
    CHECK(std::isnan(sb::unpack<double>(sb::pack(std::nan("")))));
    CHECK(survive(colour::green, std::byte{0xff}, 90s, -3ns));
    CHECK(survive(sb::name{1, 2}, sb::any_peer, sb::tag{0xffff'ffffU}));
    CHECK(survive(""s, "with\0zero"s, std::string(70'000, 'x')));
}

TEST_CASE("containers survive packing") {
    CHECK(survive(std::vector<int>(), std::vector{1.5, 2.5}, std::vector{true, false, true}));
    CHECK(survive(std::deque{1, 2}, std::list{"a"s, "b"s}, std::forward_list{1, 2, 3}));
    CHECK(survive(std::array{1, 2, 3}, std::array{"a"s, "b"s}, std::vector{std::byte{1}}));
    CHECK(survive(std::set{3, 1}, std::multimap<int, int>{{1, 2}, {1, 1}}));
    CHECK(survive(std::unordered_map<sb::name, std::string>{{{1, 0}, "a"}, {{1, 1}, "b"}}));
}

TEST_CASE("optionals, variants, tuples and structs survive packing") {
    using twice = std::optional<std::optional<int>>;
    CHECK(survive(twice(), twice(std::in_place), twice(3)));
    CHECK(survive(std::variant<int, int>(std::in_place_index<1>, 4)));
    CHECK(survive(std::pair(1, "a"s), std::tuple(), std::tuple(1, 2.0, point{3, 4})));
    CHECK(survive(report(), sample(), account("owner"), std::vector{account("a"), account("b")}));
}

TEST_CASE("several values unpack together or in turn, and views copy nothing") {
    const sb::buffer packed = sb::pack(1, "text", sb::buffer("bytes"));
    const auto [number, text, bytes] = sb::unpack<int, std::string_view, sb::bytes_view>(packed);
    CHECK(number == 1);
    CHECK(text == "text");
    CHECK(bytes.data() + bytes.size() == packed.end());

    sb::unpacker reader(packed.bytes());
    CHECK(reader.next<int>() == 1);
    throws([&] { reader.expect_end(); }, wrong_type, "expected the end");
    CHECK(reader.next<std::string>() == "text");
    CHECK(reader.next<sb::buffer>().text() == "bytes");
    CHECK(reader.rest().empty());
}

TEST_CASE("containers of one kind stand for each other, and replace old contents") {
    CHECK(sb::unpack<std::set<int>>(sb::pack(std::list{2, 1})) == std::set{1, 2});
    CHECK(sb::unpack<std::chrono::milliseconds>(sb::pack(2s)) == 2000ms);
    CHECK(sb::unpack<std::chrono::duration<double>>(sb::pack(1500ms)).count() == 1.5);

    report old = sample();
    const sb::buffer empty = sb::pack(report());
    sb::unpacker(empty.bytes()).read(old);
    CHECK(old == report());
}

TEST_CASE("a duration comes back as it was, or not at all") {
    const auto survives = []<class T>(T given) { return sb::unpack<T>(sb::pack(given)) == given; };
    CHECK(survives(std::chrono::seconds::max()));
    CHECK(survives(std::chrono::milliseconds::min()));
    CHECK(survives(std::chrono::years(300)));
    CHECK(survives(std::chrono::duration<double>(2.5e-10)));
    CHECK(survives(std::chrono::duration<long, std::ratio<1, 60>>(1)));
    CHECK(survives(std::chrono::duration<long, std::ratio<1, 60>>(60)));
    const sb::buffer real = sb::pack(std::chrono::duration<double>(1.5));
    CHECK(sb::unpack<std::chrono::milliseconds>(real) == 1500ms);
    CHECK(sb::unpack<std::chrono::duration<float, std::milli>>(real) == 1500ms);
    CHECK(sb::unpack<std::chrono::seconds>(sb::pack(10'000'000h)) == 10'000'000h);
    const auto refuses = [](auto given) {
        throws([&] { return sb::unpack<std::chrono::seconds>(sb::pack(given)); },
               sb::errc::wrong_type, "this unit cannot hold");
    };
    refuses(1500ms);
    refuses(std::chrono::duration<double>(1.5));
    refuses(std::chrono::hours::max());
    refuses(std::chrono::milliseconds::max());
}

TEST_CASE("packed bytes are the same on every host") {
    CHECK(hex(sb::pack(true, false)) == "01010100");
    CHECK(hex(sb::pack(std::int8_t{-2}, std::int16_t{0x0102}, 'a')) == "02fe0302010661");
    CHECK(hex(sb::pack(0x01020304, std::uint64_t{5})) == "0404030201090500000000000000");
    CHECK(hex(sb::pack(1.0F, -2.0)) == "0a0000803f0b00000000000000c0");
    CHECK(hex(sb::pack("hi", sb::buffer("hi"))) == "0c0268690d026869");
    CHECK(hex(sb::pack(std::string(300, 'a'))).starts_with("0cac0261"));
    CHECK(hex(sb::pack(sb::name{1, 2}, sb::tag{3})) == "0e02000000010000000803000000");
    CHECK(hex(sb::pack(std::vector<std::uint16_t>{1, 2})) == "0f020701000200");
    CHECK(hex(sb::pack(std::vector{"a"s})) == "10010c0161");
    CHECK(hex(sb::pack(std::map<char, bool>{{'a', true}})) == "110106610101");
    CHECK(hex(sb::pack(std::optional<char>(), std::optional('a'))) == "120012010661");
    CHECK(hex(sb::pack(std::pair('a', true))) == "130206610101");
    CHECK(hex(sb::pack(std::variant<int, char>('a'))) == "14010661");
}

TEST_CASE("a wrong type is an error that names both") {
    refuses<std::int64_t>(sb::pack(1), wrong_type, "expected an int64 but found an int32");
    refuses<unsigned>(sb::pack(1), wrong_type);
    refuses<float>(sb::pack(1), wrong_type);
    refuses<bool>(sb::pack('a'), wrong_type);
    refuses<std::string>(sb::pack(sb::buffer("a")), wrong_type);
    refuses<std::vector<int>>(sb::pack(std::vector{1.0}), wrong_type);
    refuses<std::array<int, 2>>(sb::pack(std::vector{1}), wrong_type, "2 elements");
    refuses<point>(sb::pack(std::tuple(1)), wrong_type, "2 fields");
    refuses<std::variant<int>>(sb::pack(std::variant<int, char>('a')), wrong_type);
    refuses<int>(sb::pack(1, 2), wrong_type, "more bytes");
    refuses<int>(sb::to_bytes("GET /"), wrong_type, "pack did not write");
}

TEST_CASE("every truncation is an error") {
    const sb::buffer packed = sb::pack(sample());
    for (std::size_t size = 0; size < packed.size(); ++size) {
        const std::vector<std::byte> part(packed.begin(), packed.begin() + size);
        refuses<report>(part, truncated);
    }
}

TEST_CASE("false counts and endless nesting cost nothing") {
    const std::string huge = "\xff\xff\xff\xff\xff\xff\xff\x7f";
    refuses<std::string>(sb::to_bytes("\x0c" + huge), truncated);
    refuses<std::vector<int>>(sb::to_bytes("\x0f" + huge + "\x04"), truncated);
    refuses<std::vector<std::string>>(sb::to_bytes("\x10" + huge), truncated);
    refuses<std::string>(sb::to_bytes("\x0c" + std::string(20, '\xff')), wrong_type, "endless");

    std::string nested;
    tree deep;
    for (int depth = 0; depth < 500; ++depth) {
        nested += "\x13\x01\x10\x01";
        tree outer;
        outer.branches.push_back(std::move(deep));
        deep = std::move(outer);
    }
    refuses<tree>(sb::to_bytes(nested), limit_exceeded);
    throws([&] { return sb::pack(deep); }, limit_exceeded);
}

TEST_CASE("damaged bytes give an error or a sound value") {
    dice chance(1);
    int refused = 0;
    for (int i = 0; i < 2000; ++i) {
        sb::buffer packed = sb::pack(sample());
        packed.data()[chance.below(packed.size())] = static_cast<std::byte>(chance.below(256));
        try {
            const auto read = sb::unpack<report>(packed);
            CHECK(sb::pack(read).size() <= packed.size());
        } catch (const sb::error& failure) {
            CHECK((failure.code() == wrong_type || failure.code() == truncated));
            ++refused;
        }
    }
    CHECK(refused > 0);
}

TEST_CASE("a copy is exact at every distance within a page") {
    constexpr std::size_t target = std::size_t{4} * 4096;
    for (std::size_t lead = 0; lead <= 40; ++lead) {
        for (const std::size_t size : {2048, 2049, 4096, 10'007}) {
            std::vector<std::byte> memory(2 * target);
            for (std::size_t at = 0; at < size; ++at) memory[at] = std::byte((at % 251) + 1);
            std::vector<std::byte> expected = memory;
            std::copy_n(memory.data(), size, &expected[target + lead]);
            sb::detail::copy_bytes(&memory[target + lead], {memory.data(), size});
            CHECK(memory == expected);
        }
    }
}

TEST_CASE("a buffer keeps its bytes through moves, inside the object and outside") {
    std::string text;
    for (char letter = 0; letter < 100; text += letter++) {
        sb::buffer first(text);
        sb::buffer second(200);
        CHECK(second.text() == std::string(200, '\0'));
        second = sb::buffer(std::move(first));
        CHECK(second.text() == text);
    }
}

}  // namespace test
