#include <algorithm>
#include <cerrno>

#include <iconv.h>

#include <sideband/core/error.hpp>
#include <sideband/core/text.hpp>

namespace sideband::detail {
namespace {

std::string from_utf16(std::string wide) {
    auto* const converter = iconv_open("UTF-8", "UTF-16");
    if (converter == reinterpret_cast<iconv_t>(-1)) throw system_failure(errno, "reading UTF-16");
    std::string narrow(2 * wide.size(), '\0');
    char* input = wide.data();
    char* output = narrow.data();
    std::size_t unread = wide.size();
    std::size_t room = narrow.size();
    iconv(converter, &input, &unread, &output, &room);
    iconv_close(converter);
    if (unread != 0) throw error(errc::invalid_argument, "it begins as UTF-16, but is not");
    narrow.resize(narrow.size() - room);
    return narrow;
}

}  // namespace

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

std::string as_utf8(std::string_view content) {
    constexpr std::string_view mark = "\xef\xbb\xbf";
    if (content.starts_with(mark)) content.remove_prefix(mark.size());
    std::string text(content);
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text);
    if (text.find('\0') != std::string::npos)
        throw error(errc::invalid_argument, "it holds zero bytes: save it as UTF-8 text");
    return text;
}

std::string anchored(const std::string& path, const std::string& origin) {
    if (path.empty()) return origin;
    return path.starts_with('/') ? path : origin + '/' + path;
}

std::string name_ranks(std::span<const int> ranks) {
    std::string text = ranks.size() == 1 ? "rank " : "ranks ";
    for (auto first = ranks.begin(); first != ranks.end();) {
        auto last = std::adjacent_find(first, ranks.end(), [](int a, int b) { return b != a + 1; });
        if (last == ranks.end()) --last;
        text += fmt::format("{}{}", first == ranks.begin() ? "" : ", ", *first);
        if (last != first) text += fmt::format("-{}", *last);
        first = last + 1;
    }
    return text;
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
