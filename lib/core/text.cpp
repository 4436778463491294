#include <algorithm>

#include <sideband/core/text.hpp>

namespace sideband::detail {

std::string_view trim(std::string_view text) noexcept {
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find(separator), text.size());
        if (const auto piece = trim(text.substr(0, end)); !piece.empty()) pieces.push_back(piece);
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return pieces;
}

std::optional<std::string_view> find_variable(std::span<const std::string> environment,
                                              std::string_view variable) noexcept {
    for (const std::string_view entry : environment) {
        if (entry.starts_with(variable) && entry.substr(variable.size()).starts_with('=')) {
            return entry.substr(variable.size() + 1);
        }
    }
    return std::nullopt;
}

}  // namespace sideband::detail
