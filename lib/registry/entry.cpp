#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sideband/registry/entry.hpp>

namespace sideband::registry {

tokens::tokens(std::vector<std::string> words) : words_(std::move(words)) {
    std::ranges::sort(words_);
    words_.erase(std::unique(words_.begin(), words_.end()), words_.end());
}

bool tokens::operator==(const tokens& other) const = default;
std::strong_ordering tokens::operator<=>(const tokens& other) const = default;

query::query(match how, tokens wanted, tokens only) noexcept
    : how_(how), wanted_(std::move(wanted)), keys_(std::move(only)) {}

query query::all_of(tokens wanted) { return {match::all, std::move(wanted), {}}; }
query query::any_of(tokens wanted) { return {match::any, std::move(wanted), {}}; }
query query::exactly(tokens wanted) { return {match::exactly, std::move(wanted), {}}; }

query query::with_keys(tokens only) const {
    return only.words().empty() ? any_of({}) : query(how_, wanted_, std::move(only));
}

std::string to_string(const tokens& container) {
    return fmt::format("{{{}}}", fmt::join(container.words(), ", "));
}

std::string to_string(event::kind what) {
    constexpr std::array names{"existing", "added", "changed", "erased"};
    return names.at(static_cast<std::size_t>(what));
}

bool query::selects(const tokens& container) const noexcept {
    const auto has = [&](const std::string& word) {
        return std::ranges::binary_search(container.words(), word);
    };
    if (how_ == match::exactly) return container == wanted_;
    return how_ == match::all ? std::ranges::all_of(wanted_.words(), has)
                              : std::ranges::any_of(wanted_.words(), has);
}

}  // namespace sideband::registry
