#include "pmi1_wire.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/core/error.hpp>
#include <sideband/core/text.hpp>

namespace sideband::pmi {
namespace {

[[noreturn]] void violation(const std::string& what) {
    throw error(errc::protocol_violation, what);
}

/// Enough to know it by, and safe to print.
std::string excerpt(std::string_view text) { return fmt::format("{:?}", text.substr(0, 60)); }

pmi1_request parse_line(std::string_view line) {
    if (!line.starts_with("cmd=")) violation(excerpt(line) + " is not a command");
    pmi1_request parsed;
    std::string* value = nullptr;
    for (const std::string_view word : detail::split(line, ' ')) {
        // A word with no key goes on with the last value.
        if (value == nullptr || word.find('=') != std::string_view::npos) {
            value = &parsed.fields.add(word);
        } else {
            value->append(1, ' ').append(word);
        }
    }
    parsed.command = parsed.fields.text("cmd");
    return parsed;
}

/// Those that a spawn gives as `NAME_num`, `NAME_key_0`, `NAME_val_0` and so on.
pmi1_pairs numbered_pairs(const pmi1_fields& block, const std::string& list) {
    pmi1_pairs pairs;
    const int count = block.has(list + "_num") ? block.number(list + "_num") : 0;
    for (int i = 0; i < count; ++i)
        pairs[block.text(fmt::format("{}_key_{}", list, i))] =
            block.text(fmt::format("{}_val_{}", list, i));
    return pairs;
}

program parse_program(const pmi1_fields& block) {
    program parsed(block.text("execname"));
    parsed.count = block.number("nprocs");
    // MPICH counts arguments from 1, and the specification from 0.
    const int first = block.has("arg0") ? 0 : 1;
    const int count = block.has("argcnt") ? block.number("argcnt") : 0;
    for (int i = 0; i < count; ++i)
        parsed.command.push_back(block.text(fmt::format("arg{}", first + i)));
    const pmi1_pairs hints = numbered_pairs(block, "info");
    if (const auto found = hints.find("wdir"); found != hints.end())
        parsed.directory = found->second;
    return parsed;
}

}  // namespace

std::string& pmi1_fields::add(std::string_view pair) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) violation(excerpt(pair) + " is not KEY=VALUE");
    return pairs_[std::string(pair.substr(0, equals))] = pair.substr(equals + 1);
}

const std::string& pmi1_fields::text(std::string_view key) const {
    const auto found = pairs_.find(key);
    if (found == pairs_.end()) violation(fmt::format("it lacks '{}'", key));
    return found->second;
}

int pmi1_fields::number(std::string_view key) const {
    if (const auto parsed = detail::parse_number<int>(detail::trim(text(key)))) return *parsed;
    violation(fmt::format("its '{}' is {}, and not a number", key, excerpt(text(key))));
}

void pmi1_parser::feed(std::string_view bytes) {
    unread_.erase(0, std::exchange(position_, 0)).append(bytes);
}

std::optional<pmi1_request> pmi1_parser::next() {
    for (;;) {
        const std::size_t end = std::min(unread_.find('\n', position_), unread_.size());
        const auto line = std::string_view(unread_).substr(position_, end - position_);
        if (line.size() > max_line_size)
            violation(fmt::format("a line has more than {} bytes", max_line_size));
        if (end == unread_.size()) return std::nullopt;
        position_ = end + 1;
        request_size_ += line.size() + 1;
        if (request_size_ > max_request_size)
            violation(fmt::format("it has more than {} bytes", max_request_size));
        if (auto whole = take_line(line)) {
            request_size_ = 0;
            return whole;
        }
    }
}

std::optional<pmi1_request> pmi1_parser::take_line(std::string_view line) {
    const std::string_view bare = detail::trim(line);
    if (bare.empty()) return std::nullopt;
    if (block_ && bare == "endcmd") return end_block();
    if (block_) {
        block_->add(line);
    } else if (bare == "mcmd=spawn") {
        block_.emplace();
    } else {
        return parse_line(bare);
    }
    return std::nullopt;
}

std::optional<pmi1_request> pmi1_parser::end_block() {
    const pmi1_fields block = *std::exchange(block_, std::nullopt);
    spawn_.programs.push_back(parse_program(block));
    spawn_.preput.merge(numbered_pairs(block, "preput"));
    if (block.number("spawnssofar") < block.number("totspawns")) return std::nullopt;
    spawn_.command = "spawn";
    return std::exchange(spawn_, {});
}

std::optional<std::string> process_mapping(std::span<const int> node_of) {
    constexpr std::size_t longest = 670;
    const auto run_at = [&](std::size_t start) {
        const auto rest = node_of.subspan(start);
        return static_cast<std::size_t>(
            std::ranges::find_if(rest, [&](int node) { return node != rest[0]; }) - rest.begin());
    };
    // Each block is (first node, nodes, ranks on each), and the blocks repeat.
    std::string text = "(vector";
    for (std::size_t done = 0; done < node_of.size();) {
        const int first = node_of[done];
        const std::size_t each = run_at(done);
        int nodes = 0;
        for (; done < node_of.size() && node_of[done] == first + nodes && run_at(done) == each;
             ++nodes)
            done += each;
        text += fmt::format(",({},{},{})", first, nodes, each);
        if (text.size() > longest) return std::nullopt;
        if (std::ranges::equal(node_of.subspan(done), node_of.first(node_of.size() - done))) break;
    }
    return text + ')';
}

}  // namespace sideband::pmi
