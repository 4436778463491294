#include "manifest_json.hpp"

#include <charconv>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "checked_file.hpp"

// docs/snapshot-format.md describes the text.

namespace sideband::cr {
namespace {

using json = nlohmann::ordered_json;

/// An ordered object searches all its keys for each, and copies its members, however deep, to grow.
using parsed_json = nlohmann::json;

constexpr std::string_view before_checksum = "{\n  \"checksum\": \"";

std::string as_hex(std::uint64_t checksum) { return fmt::format("{:016x}", checksum); }

void expect_that(bool holds, std::string_view problem) {
    if (!holds) throw std::invalid_argument(std::string(problem));
}

/// The library's own conversions wrap, and cut off fractions.
template <class Number>
Number to_number(const parsed_json& value) {
    expect_that(value.is_number_unsigned()
                    ? std::in_range<Number>(value.get<std::uint64_t>())
                    : value.is_number_integer() && std::in_range<Number>(value.get<std::int64_t>()),
                "it lacks a whole number, or has one that is out of range");
    return value.get<Number>();
}

template <class Item>
std::vector<Item> to_each(const parsed_json& list, Item (*convert)(const parsed_json&)) {
    std::vector<Item> items;
    for (const parsed_json& each : list.get_ref<const parsed_json::array_t&>())
        items.push_back(convert(each));
    return items;
}

/// A JSON string can only hold UTF-8.
json from_string(const std::string& bytes) {
    try {
        static_cast<void>(json(bytes).dump());
        return bytes;
    } catch (const json::type_error&) {
        return {{"bytes", std::vector<unsigned char>(bytes.begin(), bytes.end())}};
    }
}

std::string to_string(const parsed_json& value) {
    if (value.is_string()) return value;
    const std::vector<unsigned char> bytes = to_each(value.at("bytes"), to_number<unsigned char>);
    return {bytes.begin(), bytes.end()};
}

json from_each(const auto& items, auto convert) {
    json list = json::array();
    for (const auto& each : items) list.push_back(convert(each));
    return list;
}

json from_pair(const std::pair<std::string, std::string>& named) {
    return {{"name", from_string(named.first)}, {"value", from_string(named.second)}};
}

std::pair<std::string, std::string> to_pair(const parsed_json& value) {
    return {to_string(value.at("name")), to_string(value.at("value"))};
}

json from_program(const program& run) {
    return {{"command", from_each(run.command, from_string)},
            {"count", run.count},
            {"variables", from_each(run.variables, from_pair)},
            {"directory", from_string(run.directory)}};
}

program to_program(const parsed_json& value) {
    program run(to_each(value.at("command"), to_string));
    run.count = to_number<int>(value.at("count"));
    run.variables = to_each(value.at("variables"), to_pair);
    run.directory = to_string(value.at("directory"));
    return run;
}

json from_file(const stored_file& file) {
    return {{"name", from_string(file.name)}, {"size", file.size}, {"xxh3", as_hex(file.checksum)}};
}

stored_file to_file(const parsed_json& value) {
    stored_file file{to_string(value.at("name")), to_number<std::uint64_t>(value.at("size"))};
    const std::string steps = '/' + file.name + '/';
    expect_that(steps.find("//") == steps.npos && steps.find("/../") == steps.npos &&
                    steps.find('\0') == steps.npos,
                "it names a file outside its snapshot");
    const auto& digits = value.at("xxh3").get_ref<const std::string&>();
    std::from_chars(digits.data(), digits.data() + digits.size(), file.checksum, 16);
    expect_that(as_hex(file.checksum) == digits, "a file's checksum is not a number");
    return file;
}

json from_part(const part& files) { return from_each(files, from_file); }
part to_part(const parsed_json& list) { return to_each(list, to_file); }

manifest to_manifest(const parsed_json& value) {
    manifest contents;
    contents.number = to_number<snapshot_number>(value.at("number"));
    contents.created_seconds = to_number<std::int64_t>(value.at("created"));
    contents.checkpointer = to_string(value.at("checkpointer"));
    contents.programs = to_each(value.at("programs"), to_program);
    for (auto& each : to_each(value.at("options"), to_pair))
        contents.options.insert(std::move(each));
    contents.job = to_part(value.at("job"));
    contents.ranks = to_each(value.at("ranks"), to_part);
    return contents;
}

/// Depth is judged in a pass that keeps nothing, since a level takes 80 times its text in memory.
parsed_json parse_shallow(const std::string& text) {
    static constexpr int deepest = 16;
    const auto judge = [](int depth, auto /*event*/, const auto& /*item*/) {
        if (depth <= deepest) return false;
        throw std::invalid_argument(fmt::format("it is nested more than {} deep", deepest));
    };
    [[maybe_unused]] const parsed_json nothing = parsed_json::parse(text, judge);
    return parsed_json::parse(text);
}

}  // namespace

/// It is that of the text with zeros in that place.
bool seal_manifest(std::string& text) {
    if (!text.starts_with(before_checksum)) return false;
    const std::string zeros = as_hex(0);
    text.replace(before_checksum.size(), zeros.size(), zeros);
    text.replace(before_checksum.size(), zeros.size(), as_hex(checksum_of(to_bytes(text))));
    return true;
}

std::string to_json_text(const manifest& contents) {
    const json value{{"checksum", as_hex(0)},
                     {"format", "sideband-snapshot"},
                     {"version", format_version},
                     {"number", contents.number},
                     {"created", contents.created_seconds},
                     {"checkpointer", from_string(contents.checkpointer)},
                     {"programs", from_each(contents.programs, from_program)},
                     {"options", from_each(contents.options, from_pair)},
                     {"job", from_part(contents.job)},
                     {"ranks", from_each(contents.ranks, from_part)}};
    std::string text = value.dump(2) + '\n';
    if (text.size() > max_manifest_size) {
        throw error(errc::limit_exceeded, fmt::format("a manifest has at most {} bytes, not {}",
                                                      max_manifest_size, text.size()));
    }
    seal_manifest(text);
    return text;
}

manifest from_json_text(std::string text, const std::string& path) {
    const std::string as_found = text;
    if (!seal_manifest(text)) throw damage(path, "it is not a manifest");
    if (text != as_found) throw damage(path, "its checksum is wrong");
    try {
        const parsed_json value = parse_shallow(text);
        const int version = to_number<int>(value.at("version"));
        if (version <= format_version) return to_manifest(value);
        throw error(errc::version_mismatch,
                    fmt::format("{} is of format version {}, and this release reads up to {}", path,
                                version, format_version));
    } catch (const json::exception& failure) {
        throw damage(path, failure.what());
    } catch (const std::invalid_argument& failure) {
        throw damage(path, failure.what());
    }
}

}  // namespace sideband::cr
