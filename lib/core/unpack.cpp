#include <array>

#include <fmt/core.h>

#include <sideband/core/unpack.hpp>

namespace sideband {
namespace {

std::string_view describe(detail::packed_type type) {
    constexpr auto names = std::to_array<std::string_view>({
        "a bool",   "an int8",  "an int16",    "an int32", "an int64",
        "a uint8",  "a uint16", "a uint32",    "a uint64", "a float",
        "a double", "a string", "bytes",       "a name",   "a list of numbers",
        "a list",   "a map",    "an optional", "a struct", "a variant",
    });
    const std::size_t index = static_cast<std::size_t>(type) - 1;
    return index < names.size() ? names[index] : "something that pack did not write";
}

}  // namespace

void detail::nested_too_deeply() {
    throw error(errc::limit_exceeded,
                fmt::format("packed values nest more than {} deep", max_pack_depth));
}

long double unpacker::count_in(std::int64_t above, std::int64_t below) {
    expect_count(3, header(packed_type::record), "fields");
    const auto type = raw<packed_type>();
    std::optional<long double> count;
    const auto read_if_it_is = [&]<class Number>(Number /*example*/) {
        if (type == detail::number_type<Number>()) count = raw<Number>();
    };
    std::apply([&](auto... each) { (read_if_it_is(each), ...); },
               std::tuple<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                          std::uint16_t, std::uint32_t, std::uint64_t, float, double>());
    if (!count) mismatch("a number", describe(type));
    const auto its_above = next<std::int64_t>();
    const auto its_below = next<std::int64_t>();
    if (its_above == above && its_below == below) return *count;
    if (its_above <= 0 || its_below <= 0) mismatch("a unit of time", "one that is not positive");
    return *count * its_above * below / its_below / above;
}

std::size_t unpacker::choice(packed_type type, std::size_t choices) {
    const std::size_t chosen = header(type);
    if (chosen >= choices) {
        mismatch(fmt::format("one of {} alternatives", choices), fmt::format("number {}", chosen));
    }
    return chosen;
}

void unpacker::expect_count(std::size_t wanted, std::size_t found, std::string_view of) const {
    if (found != wanted) mismatch(fmt::format("{} {}", wanted, of), std::to_string(found));
}

void unpacker::mismatch(packed_type wanted, packed_type found) const {
    mismatch(describe(wanted), describe(found));
}

void unpacker::mismatch(std::string_view wanted, std::string_view found) const {
    throw error(errc::wrong_type, fmt::format("cannot unpack: expected {} but found {}, at byte {}",
                                              wanted, found, offset_));
}

void unpacker::ran_out() const {
    throw error(errc::truncated,
                fmt::format("cannot unpack: the {} bytes end inside a value", packed_.size()));
}

}  // namespace sideband
