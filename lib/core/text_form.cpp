#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <sideband/core/error.hpp>
#include <sideband/core/setting.hpp>
#include <sideband/core/text.hpp>

namespace sideband {
namespace {

using detail::parse_number;
using detail::split;
using detail::trim;

[[noreturn]] void expected(std::string_view what) {
    throw error(errc::invalid_argument, fmt::format("expected {}", what));
}

bool same_word(std::string_view a, std::string_view b) {
    return a.size() == b.size() && ::strncasecmp(a.data(), b.data(), a.size()) == 0;
}

std::size_t one_of(std::string_view word, std::span<const std::string_view> words) {
    const auto found =
        std::ranges::find_if(words, [&](auto each) { return same_word(each, trim(word)); });
    if (found == words.end()) expected(fmt::format("one of {}", fmt::join(words, ", ")));
    return static_cast<std::size_t>(found - words.begin());
}

struct unit {
    std::string_view suffix;
    double scale;
};

// Printing takes the first that the value reaches.
constexpr auto size_units = std::to_array<unit>({
    {"GiB", 0x1p30},
    {"MiB", 0x1p20},
    {"KiB", 0x1p10},
    {"", 1},
    {"B", 1},
    {"G", 0x1p30},
    {"M", 0x1p20},
    {"K", 0x1p10},
    {"GB", 1e9},
    {"MB", 1e6},
    {"KB", 1e3},
});
constexpr auto time_units = std::to_array<unit>({
    {"s", 1e9},
    {"ms", 1e6},
    {"us", 1e3},
    {"ns", 1},
    {"", 1e9},
    {"m", 60e9},
    {"min", 60e9},
    {"h", 3600e9},
});

constexpr std::string_view forever = "forever";

std::int64_t parse_scaled(std::string_view text, std::span<const unit> units,
                          std::string_view wanted) {
    const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto number = parse_number<double>(text.substr(0, digits));
    const auto suffix = trim(text.substr(digits));
    for (const unit& each : units) {
        if (number && same_word(each.suffix, suffix) && *number * each.scale < 0x1p62) {
            return std::llround(*number * each.scale);
        }
    }
    expected(wanted);
}

std::string print_scaled(double value, std::span<const unit> units) {
    for (const unit& each : units) {
        if (std::abs(value) >= each.scale)
            return fmt::format("{}{}", value / each.scale, each.suffix);
    }
    return "0";
}

void read(std::string_view text, int& value) {
    const auto number = parse_number<int>(text);
    if (!number) expected("a whole number");
    value = *number;
}
std::string write(int value) { return std::to_string(value); }

void read(std::string_view text, std::size_t& value) {
    value =
        static_cast<std::size_t>(parse_scaled(text, size_units, "a size such as 4096 or 64MiB"));
}
std::string write(std::size_t value) {
    return print_scaled(static_cast<double>(value), size_units);
}

void read(std::string_view text, duration& value) {
    constexpr std::string_view wanted = "a time such as 250ms, 10s, 5min or forever";
    value = same_word(text, forever) ? duration::max()
                                     : duration(parse_scaled(text, time_units, wanted));
}
std::string write(duration value) { return format_duration(value); }

void read(std::string_view text, std::string& value) { value = text; }
std::string write(const std::string& value) { return value; }

void read(std::string_view text, std::vector<std::string>& value) {
    for (const auto item : split(text, ',')) value.emplace_back(item);
}
std::string write(const std::vector<std::string>& value) {
    return fmt::format("{}", fmt::join(value, ","));
}

void read(std::string_view text, port_range& value) {
    const std::size_t dash = text.find('-');
    const auto first = parse_number<std::uint16_t>(trim(text.substr(0, dash)));
    const auto last = dash == std::string_view::npos
                          ? first
                          : parse_number<std::uint16_t>(trim(text.substr(dash + 1)));
    if (!first || !last || *first > *last || (*first == 0 && *last != 0)) {
        expected("a port or a range such as 40000-40100");
    }
    value = {*first, *last};
}
std::string write(port_range value) {
    return value.first == value.last ? std::to_string(value.first)
                                     : fmt::format("{}-{}", value.first, value.last);
}

constexpr auto truth_names =
    std::to_array<std::string_view>({"false", "true", "no", "yes", "off", "on", "0", "1"});

void read(std::string_view text, bool& value) { value = one_of(text, truth_names) % 2 == 1; }
std::string write(bool value) { return std::string(truth_names[value ? 1 : 0]); }

constexpr auto transport_names =
    std::to_array<std::string_view>({"auto", "shm", "tcp", "encrypted"});

void read(std::string_view text, transport_choice& value) {
    value = static_cast<transport_choice>(one_of(text, transport_names));
}
std::string write(transport_choice value) {
    return std::string(transport_names[static_cast<std::size_t>(value)]);
}

constexpr auto backend_names = std::to_array<std::string_view>({"auto", "io_uring", "epoll"});

void read(std::string_view text, backend_choice& value) {
    value = static_cast<backend_choice>(one_of(text, backend_names));
}
std::string write(backend_choice value) {
    return std::string(backend_names[static_cast<std::size_t>(value)]);
}

void read(std::string_view text, log_levels& value) {
    const auto level_in = [](std::string_view item) {
        return static_cast<log_level>(one_of(item.substr(item.find('=') + 1), log_level_names));
    };
    const auto items = split(text, ',');
    for (const auto item : items) {
        if (item.find('=') == item.npos) value.of_layer.fill(level_in(item));
    }
    // A level for one layer beats the level for all, wherever it stands.
    for (const auto item : items) {
        const std::size_t equals = item.find('=');
        if (equals != item.npos)
            value.of_layer[one_of(item.substr(0, equals), layer_names)] = level_in(item);
    }
}
std::string write(const log_levels& value) {
    const log_level common = std::ranges::min(value.of_layer);
    std::string text(log_level_names[static_cast<std::size_t>(common)]);
    for (std::size_t i = 0; i < layer_names.size(); ++i) {
        if (value.of_layer[i] == common) continue;
        text += fmt::format(",{}={}", layer_names[i],
                            log_level_names[static_cast<std::size_t>(value.of_layer[i])]);
    }
    return text;
}

}  // namespace

std::string format_duration(duration span) {
    if (span == duration::max()) return std::string(forever);
    return print_scaled(static_cast<double>(span.count()), time_units);
}

template <class T>
T text_form<T>::parse(std::string_view text) {
    T value{};
    read(std::is_same_v<T, std::string> ? text : trim(text), value);
    return value;
}

template <class T>
std::string text_form<T>::print(const T& value) {
    return write(value);
}

template struct text_form<bool>;
template struct text_form<int>;
template struct text_form<std::size_t>;
template struct text_form<duration>;
template struct text_form<std::string>;
template struct text_form<std::vector<std::string>>;
template struct text_form<port_range>;
template struct text_form<transport_choice>;
template struct text_form<backend_choice>;
template struct text_form<log_levels>;

}  // namespace sideband
