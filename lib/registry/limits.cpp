#include "limits.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

namespace sideband::registry {

void check_limit(std::size_t amount, std::size_t limit, std::string_view what,
                 std::string_view unit) {
    if (amount <= limit) return;
    throw error(errc::limit_exceeded,
                fmt::format("{} has at most {} {}, not {}", what, limit, unit, amount));
}

void check_word(std::string_view word, std::string_view what) {
    check_limit(word.size(), max_word_size, what, "bytes");
}

void check_value_size(std::size_t size) { check_limit(size, max_value_size, "a value", "bytes"); }

void check_batch(const std::vector<operation>& operations) {
    check_limit(operations.size(), max_batch_size, "a batch", "operations");
    std::size_t bytes = 0;
    for (const operation& each : operations) {
        check_value_size(each.operand.raw().size());
        bytes += each.operand.raw().size() + (each.expected ? each.expected->raw().size() : 0);
    }
    check_limit(bytes, max_bulk_bytes, "a batch", "bytes of values");
}

void check_query(const query& checked) {
    const auto check_set = [](const std::vector<std::string>& words, std::string_view what) {
        for (const std::string& word : words) check_word(word, what);
        if (std::ranges::adjacent_find(words, std::greater_equal()) != words.end())
            throw error(errc::invalid_argument, fmt::format("{} is out of order", what));
    };
    if (checked.how() > query::match::exactly)
        throw error(errc::invalid_argument, "that is not a kind of query");
    check_limit(checked.wanted().words().size(), max_tokens, "a container", "tokens");
    check_limit(checked.key_list().size(), max_query_keys, "a query", "keys");
    check_set(checked.wanted().words(), "a token");
    check_set(checked.key_list(), "a key");
}

std::size_t weight_of(const tokens& container) noexcept {
    std::size_t weight = 0;
    for (const std::string& word : container.words()) weight += sizeof(std::string) + word.size();
    return weight;
}

std::size_t weight_of(const tokens& container, std::string_view key, const value& held) noexcept {
    return entry_bookkeeping + weight_of(container) + key.size() + held.raw().size();
}

void quota::refuse() const {
    throw error(
        errc::limit_exceeded,
        fmt::format("one request takes at most {} {}: select less at a time", limit_, units_));
}

}  // namespace sideband::registry
