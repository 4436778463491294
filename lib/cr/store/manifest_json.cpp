#include "manifest_json.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "checked_file.hpp"

// docs/snapshot-format.md describes the text.

namespace sideband::cr {
namespace {

using json = nlohmann::ordered_json;

constexpr std::string_view before_checksum = "{\n  \"checksum\": \"";

std::string as_hex(std::uint64_t checksum) { return fmt::format("{:016x}", checksum); }

/// Puts the checksum of the text, with zeros in that place, into its place.
void seal(std::string& text) {
    const std::string zeros = as_hex(0);
    text.replace(before_checksum.size(), zeros.size(), zeros);
    text.replace(before_checksum.size(), zeros.size(), as_hex(checksum_of(to_bytes(text))));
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

std::string to_string(const json& value) {
    if (value.is_string()) return value;
    const std::vector<unsigned char> bytes = value.at("bytes");
    return {bytes.begin(), bytes.end()};
}

json from_each(const auto& items, auto convert) {
    json list = json::array();
    for (const auto& each : items) list.push_back(convert(each));
    return list;
}

template <class Item>
std::vector<Item> to_each(const json& list, Item (*convert)(const json&)) {
    std::vector<Item> items;
    for (const json& each : list) items.push_back(convert(each));
    return items;
}

json from_pair(const std::pair<std::string, std::string>& named) {
    return {{"name", from_string(named.first)}, {"value", from_string(named.second)}};
}

std::pair<std::string, std::string> to_pair(const json& value) {
    return {to_string(value.at("name")), to_string(value.at("value"))};
}

json from_program(const program& run) {
    return {{"command", from_each(run.command, from_string)},
            {"count", run.count},
            {"variables", from_each(run.variables, from_pair)},
            {"directory", from_string(run.directory)}};
}

program to_program(const json& value) {
    program run(to_each(value.at("command"), to_string));
    run.count = value.at("count");
    run.variables = to_each(value.at("variables"), to_pair);
    run.directory = to_string(value.at("directory"));
    return run;
}

json from_file(const stored_file& file) {
    return {{"name", from_string(file.name)}, {"size", file.size}, {"xxh3", as_hex(file.checksum)}};
}

stored_file to_file(const json& value) {
    return {.name = to_string(value.at("name")),
            .size = value.at("size"),
            .checksum = std::stoull(value.at("xxh3").get<std::string>(), nullptr, 16)};
}

json from_part(const part& files) { return from_each(files, from_file); }
part to_part(const json& list) { return to_each(list, to_file); }

manifest to_manifest(const json& value) {
    manifest contents;
    contents.number = value.at("number");
    contents.created_seconds = value.at("created");
    contents.checkpointer = to_string(value.at("checkpointer"));
    contents.programs = to_each(value.at("programs"), to_program);
    for (const json& each : value.at("options")) contents.options.insert(to_pair(each));
    contents.job = to_part(value.at("job"));
    contents.ranks = to_each(value.at("ranks"), to_part);
    return contents;
}

}  // namespace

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
    seal(text);
    return text;
}

manifest from_json_text(std::string text, const std::string& path) {
    if (!text.starts_with(before_checksum)) throw damage(path, "it is not a manifest");
    const std::string as_found = text;
    seal(text);
    if (text != as_found) throw damage(path, "its checksum is wrong");
    try {
        const json value = json::parse(text);
        const int version = value.at("version");
        if (version <= format_version) return to_manifest(value);
        throw error(errc::version_mismatch,
                    fmt::format("{} is of format version {}, and this release reads up to {}", path,
                                version, format_version));
    } catch (const json::exception& failure) {
        throw damage(path, failure.what());
    } catch (const std::logic_error&) {
        throw damage(path, "a file's checksum is not a number");
    }
}

}  // namespace sideband::cr
