#include "renderer.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

namespace sideband::iof {

std::string to_string(stream which) {
    constexpr std::array standard{"stdin", "stdout", "stderr"};
    const auto number = static_cast<std::uint32_t>(which);
    return number < standard.size() ? standard[number] : std::to_string(number);
}

format& format::show(std::function<bool(name)> wanted) noexcept {
    return shows = std::move(wanted), *this;
}

std::string format_time(chunk::time_point when) {
    using namespace std::chrono;
    const auto fraction = duration_cast<milliseconds>(when.time_since_epoch()) % seconds(1);
    return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(system_clock::to_time_t(when)),
                       fraction.count());
}

std::string_view renderer::render(const chunk& next, std::string& out) {
    if (next.is_end() || (style_.shows && !style_.shows(next.source()))) return {};
    if (style_.as_json) {
        render_json(next, out);
        return {};
    }
    const std::string_view text = next.text();
    const std::pair speaker(next.source(), next.stream());
    const bool continues = open_line_ == speaker;
    make_prefix(next);
    // A process's own two streams may share a plain line, as they would on its own terminal.
    if (open_line_ && !continues && (open_line_->first != speaker.first || !prefix_.empty()))
        out += '\n';
    open_line_ = text.back() == '\n' ? std::nullopt : std::optional(speaker);

    constexpr std::size_t worth_its_own_write = std::size_t{16} << 10U;
    if (!prefix_.empty()) {
        add_prefixed(text, continues, out);
    } else if (text.size() < worth_its_own_write) {
        out += text;
    } else {
        return text;
    }
    return {};
}

void renderer::make_prefix(const chunk& next) {
    prefix_.clear();
    if (style_.timestamped) prefix_ = format_time(next.time()) + ' ';
    if (!style_.labelled) return;
    const name who = next.source();
    prefix_ += who.job == style_.main ? fmt::format("[{}] ", who.rank) : fmt::format("[{}] ", who);
}

void renderer::add_prefixed(std::string_view text, bool continues, std::string& out) const {
    std::size_t used = out.size();
    for (std::string_view prefix = continues ? std::string_view() : prefix_; !text.empty();
         prefix = prefix_) {
        const std::string_view line = first_line(text);
        // Growing in large steps and copying by hand is twice as fast as appending.
        if (out.size() - used < prefix.size() + line.size()) {
            out.resize(used + prefix.size() + text.size() + (text.size() / 8));
        }
        auto* const to = reinterpret_cast<std::byte*>(out.data() + used);
        detail::copy_bytes(detail::copy_bytes(to, to_bytes(prefix)), to_bytes(line));
        used += prefix.size() + line.size();
        text.remove_prefix(line.size());
    }
    out.resize(used);
}

}  // namespace sideband::iof
