// The first byte chooses a type to unpack, or a kind of setting to read as text.

#include <cmath>
#include <deque>
#include <forward_list>
#include <map>
#include <set>
#include <variant>

#include <sideband/core/setting.hpp>

#include "target.hpp"

namespace fuzz {
namespace {

using namespace std::chrono_literals;

struct branching {
    int label = 0;
    std::vector<branching> children;

    auto fields() { return std::tie(label, children); }
};

struct assorted {
    bool flag = true;
    sb::errc code = sb::errc::closed;
    sb::name who{1, 2};
    sb::tag label{3};
    std::chrono::milliseconds span = 4ms;
    float real = 0.5F;
    std::array<std::int16_t, 2> pair{5, -6};
    std::array<std::string, 1> word{"seven"};
};

struct shape {
    bool (*run)(std::string_view);
    std::string seed;
};

template <class T>
shape shape_of(const T& example) {
    return {round_trips<T>, packed(example)};
}

/// A duration may be read in any unit that holds it, and so can pack to more bytes than it came in.
template <class... Units>
bool reads_as_durations(std::string_view bytes) {
    std::vector<long double> whole_readings;
    const auto read_in = [&]<class Unit>(Unit /*example*/) {
        const auto read = unless_refused([&] { return sb::unpack<Unit>(sb::to_bytes(bytes)); });
        if (!read) return false;
        invariant(round_trips<Unit>(packed(*read)), "a duration unpacks in its own unit");
        if constexpr (std::integral<typename Unit::rep>)
            whole_readings.push_back(std::chrono::duration<long double>(*read).count());
        return true;
    };
    const std::array was_read{read_in(Units())...};
    for (const long double each : whole_readings) {
        invariant(std::abs(each - whole_readings.front()) <= std::abs(each) * 1e-18L,
                  "all units that count in integers read the same time");
    }
    return std::ranges::count(was_read, true) != 0;
}

template <class Rep, class Period>
shape duration_shape(std::chrono::duration<Rep, Period> example) {
    using namespace std::chrono;
    return {reads_as_durations<nanoseconds, hours, duration<std::uint64_t, std::pico>,
                               duration<std::int8_t, std::ratio<1, 3>>, duration<double>,
                               duration<float, std::milli>>,
            packed(example)};
}

/// Settings reach daemons and manifests as text.
template <class T>
bool reads_back_as_text(std::string_view text) {
    using form = sb::text_form<T>;
    const auto value = unless_refused([&] { return form::parse(text); });
    if (!value) return false;
    const std::string printed = form::print(*value);
    invariant(form::print(form::parse(printed)) == printed, "a setting reads back");
    return true;
}

const std::vector<shape>& all_shapes() {
    using either = std::variant<std::monostate, double, std::string, std::vector<std::byte>>;
    static const std::vector<shape> shapes{
        shape_of(assorted()),
        shape_of(branching{1, {{2, {{3}}}, {4}}}),
        shape_of(std::vector<either>{{}, 1.5, "text", std::vector<std::byte>(3)}),
        shape_of(std::map<std::string, std::optional<std::set<std::uint64_t>>>{{"a", {{1, 2}}},
                                                                               {"b", {}}}),
        shape_of(std::tuple(std::vector{true, false}, std::deque{1.0F}, std::vector{-1, 2})),
        shape_of(std::pair(std::forward_list<std::string_view>{"a", "b"}, sb::buffer("bytes"))),
        shape_of(std::multimap<char, std::vector<std::vector<double>>>{{'a', {{0.5}, {}}}}),
        {reads_back_as_text<bool>, "yes"},
        {reads_back_as_text<int>, "-12"},
        {reads_back_as_text<std::size_t>, "1.5 MiB"},
        {reads_back_as_text<sb::duration>, "2.5min"},
        {reads_back_as_text<texts>, "eth0, 10.0.0.0/8"},
        {reads_back_as_text<sb::port_range>, "40000-40100"},
        {reads_back_as_text<sb::transport_choice>, "shm"},
        {reads_back_as_text<sb::backend_choice>, "epoll"},
        {reads_back_as_text<sb::log_levels>, "warn,oob=debug"},
        duration_shape(2h),
        duration_shape(std::chrono::hours::max()),
        duration_shape(std::chrono::duration<std::int8_t, std::ratio<1, 3>>(-4)),
        duration_shape(std::chrono::duration<double>(1.5))};
    return shapes;
}

bool run_unpack(std::string_view input) {
    script from(input);
    const shape& chosen = all_shapes()[from.number() % all_shapes().size()];
    return chosen.run(from.rest());
}

texts unpack_seeds() {
    texts seeds;
    for (const shape& each : all_shapes()) seeds.push_back(choice(seeds.size()) + each.seed);
    return seeds;
}

}  // namespace

target unpack_target() {
    return {"unpack",
            run_unpack,
            unpack_seeds,
            {packed(branching()), "\xff\xff\xff\xff\xff\xff\xff\x7f", "forever", "GB", "ns", "h"}};
}

}  // namespace fuzz
