#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sideband::detail {

/// The number that all of `text` spells, if it fits a `Number`.
template <class Number>
std::optional<Number> parse_number(std::string_view text) noexcept {
    Number value{};
    const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (problem != std::errc() || stop != text.data() + text.size()) return std::nullopt;
    return value;
}

std::string_view trim(std::string_view text) noexcept;

/// The trimmed pieces between separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

/// A text file's content without its byte-order mark, converted if that says UTF-16. Throws
/// `invalid_argument` if it is not text.
std::string as_utf8(std::string_view content);

/// `path` as it is seen from the directory `origin`, which is what an empty one means.
std::string anchored(const std::string& path, const std::string& origin);

/// Such as "rank 3" or "ranks 1, 4-7". They must be in order.
std::string name_ranks(std::span<const int> ranks);

/// The value of `variable` among `NAME=VALUE` strings.
std::optional<std::string_view> find_variable(std::span<const std::string> environment,
                                              std::string_view variable) noexcept;

}  // namespace sideband::detail
