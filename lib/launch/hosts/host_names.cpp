#include "host_names.hpp"

#include <algorithm>
#include <cstdint>

#include <arpa/inet.h>
#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/launch/hosts.hpp>

namespace sideband::launch {
namespace {

constexpr std::size_t longest_host_name = 255;

/// Whether `text` is safe as a word of an agent's command line.
bool is_plain_word(std::string_view text, std::string_view punctuation = "._-") {
    const auto is_plain = [&](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
               punctuation.find(c) != std::string_view::npos;
    };
    return !text.empty() && text.size() <= longest_host_name && !text.starts_with('-') &&
           std::ranges::all_of(text, is_plain);
}

void check_host_count(std::uint64_t count, std::string_view pattern) {
    if (count <= max_hosts) return;
    refuse_hosts(fmt::format("{} stands for more than {} hosts", excerpt(pattern), max_hosts),
                 errc::limit_exceeded);
}

/// The numbers that `01-03,7` stands for. Leading zeros fix the width.
std::vector<std::string> expand_ranges(std::string_view ranges, std::string_view pattern) {
    std::vector<std::string> numbers;
    for (const std::string_view range : detail::split(ranges, ',')) {
        const std::size_t dash = range.find('-');
        const std::string_view low = range.substr(0, dash);
        const auto first = detail::parse_number<std::uint32_t>(low);
        const auto last = detail::parse_number<std::uint32_t>(range.substr(dash + 1));
        if (!first || !last || *last < *first || low.size() > longest_host_name) {
            refuse_hosts(fmt::format("bad range {} in {}: expected rising numbers, as in n[01-16]",
                                     excerpt(range), excerpt(pattern)));
        }
        check_host_count(numbers.size() + std::uint64_t{*last - *first} + 1, pattern);
        for (std::uint64_t number = *first; number <= *last; ++number)
            numbers.push_back(fmt::format("{:0{}}", number, low.size()));
    }
    if (numbers.empty()) refuse_hosts(fmt::format("empty brackets in {}", excerpt(pattern)));
    return numbers;
}

[[noreturn]] void refuse_host_name(std::string_view pattern) {
    refuse_hosts(
        fmt::format("bad host name {}: expected at most {} letters, digits, '.', '_' and '-', "
                    "with no '-' first",
                    excerpt(pattern), longest_host_name));
}

}  // namespace

void refuse_hosts(const std::string& reason, errc code) { throw error(code, reason); }

std::string excerpt(std::string_view text) {
    constexpr std::size_t longest = 60;
    std::string shown = "'";
    for (const char c : text.substr(0, longest)) {
        shown += c >= ' ' && c <= '~' ? std::string(1, c)
                                      : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
    return shown + (text.size() > longest ? "...'" : "'");
}

int parse_count(std::string_view text, std::string_view what, int most) {
    if (const auto count = detail::parse_number<int>(text); count && *count >= 1 && *count <= most)
        return *count;
    refuse_hosts(
        fmt::format("bad {} {}: expected a number from 1 to {}", what, excerpt(text), most));
}

std::vector<std::string_view> split_hosts(std::string_view list) {
    std::vector<std::string_view> pieces;
    bool in_brackets = false;
    for (std::size_t start = 0, end = 0; end <= list.size(); ++end) {
        if (end == list.size() || (list[end] == ',' && !in_brackets)) {
            const std::string_view piece = detail::trim(list.substr(start, end - start));
            if (!piece.empty()) pieces.push_back(piece);
            start = end + 1;
        } else if (list[end] == '[' || list[end] == ']') {
            in_brackets = list[end] == '[';
        }
    }
    return pieces;
}

std::vector<std::string> expand_hosts(std::string_view pattern) {
    // Each stretch of plain text, and each pair of brackets, is a list of choices.
    std::vector<std::vector<std::string>> parts;
    std::uint64_t count = 1;
    for (std::string_view rest = pattern; !rest.empty();) {
        if (parts.size() == longest_host_name) refuse_host_name(pattern);
        const bool is_range = rest.starts_with('[');
        const std::size_t end = rest.find(is_range ? ']' : '[');
        if (is_range && end == std::string_view::npos)
            refuse_hosts(fmt::format("{} has a '[' with no ']'", excerpt(pattern)));
        parts.push_back(is_range ? expand_ranges(rest.substr(1, end - 1), pattern)
                                 : std::vector{std::string(rest.substr(0, end))});
        count *= parts.back().size();
        check_host_count(count, pattern);
        rest.remove_prefix(is_range ? end + 1 : std::min(end, rest.size()));
    }
    std::vector<std::string> names(count);
    for (std::size_t index = 0; index < count; ++index) {
        std::size_t period = count;
        for (const std::vector<std::string>& choices : parts) {
            period /= choices.size();
            names[index] += choices[index / period % choices.size()];
        }
        if (!is_plain_word(names[index])) refuse_host_name(pattern);
    }
    return names;
}

std::string checked_ipv6(std::string_view literal) {
    const std::size_t percent = literal.find('%');
    const std::string digits(literal.substr(0, percent));
    in6_addr parsed{};
    if (!is_plain_word(digits, ":.") || inet_pton(AF_INET6, digits.c_str(), &parsed) != 1 ||
        (percent != std::string_view::npos && !is_plain_word(literal.substr(percent + 1)))) {
        refuse_hosts(
            fmt::format("bad host {}: expected host:slots, an IPv6 address, or [address]:slots",
                        excerpt(literal)));
    }
    return std::string(literal);
}

std::string checked_user(std::string_view user) {
    if (!is_plain_word(user, "._-@")) refuse_hosts(fmt::format("bad user name {}", excerpt(user)));
    return std::string(user);
}

}  // namespace sideband::launch
