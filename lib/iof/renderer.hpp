#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <sideband/iof/chunk.hpp>
#include <sideband/iof/format.hpp>

namespace sideband::iof {

/// Turns the chunks of many sources into the text for one descriptor. It does no I/O.
class renderer {
public:
    explicit renderer(format style) noexcept : style_(std::move(style)) {}

    /// Appends the chunk's text to `out`. If it is long and needs no change, it is given back
    /// instead, to be written after `out`.
    std::string_view render(const chunk& next, std::string& out);

private:
    void make_prefix(const chunk& next);
    void add_prefixed(std::string_view text, bool continues, std::string& out) const;

    format style_;
    std::optional<std::pair<name, stream>> open_line_;  ///< Whose line is unfinished.
    std::string prefix_;
};

/// With its newline, if it has one. `text` is not empty.
inline std::string_view first_line(std::string_view text) noexcept {
    return text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
}

/// As in 2031-05-04T12:00:00.123Z.
std::string format_time(chunk::time_point when);

/// Appends an object for each line of `next`.
void render_json(const chunk& next, std::string& out);

}  // namespace sideband::iof
