// The first byte chooses what is read: a manifest, a file of sections, or the section that holds
// unreceived messages. Checksums are mended first, or nothing would get past them.

#include <sideband/cr/policy.hpp>
#include <sideband/oob/mailbox.hpp>

#include "cr/store/checksum.hpp"
#include "cr/store/manifest_json.hpp"
#include "cr/store/section_index.hpp"
#include "target.hpp"

namespace fuzz {
namespace {

namespace cr = sb::cr;

enum class stored : std::uint8_t { manifest, sections, messages };

bool run_manifest(std::string text) {
    cr::seal_manifest(text);
    const auto found = unless_refused([&] { return cr::from_json_text(text, "manifest"); });
    if (!found) return false;
    invariant(packed(cr::from_json_text(cr::to_json_text(*found), "again")) == packed(*found),
              "a manifest reads back");
    for (const cr::stored_file& each : found->job)
        invariant(!each.name.starts_with('/') && !each.name.starts_with("../"), "files lie within");
    return unless_refused([&] { return cr::policy::recorded_in(*found); }).has_value();
}

bool run_sections(std::string_view file) {
    const std::string path = "sections";
    script from(file);
    auto front = unless_refused([&] {
        return cr::parse_preamble(sb::to_bytes(from.take(cr::preamble::size)), file.size(), path);
    });
    if (!front) return false;
    const sb::bytes_view index = sb::to_bytes(from.take(front->index_size));
    invariant(index.size() == front->index_size, "the index lies within the file");
    front->index_checksum = cr::checksum_of(index);
    const auto headings = unless_refused([&] { return cr::parse_index(index, *front, path); });
    if (!headings) return false;
    std::vector<cr::section> sections;
    for (const auto& [name, type, size] : *headings) {
        sections.push_back({name, type, sb::to_bytes(from.take(size))});
        invariant(sections.back().bytes.size() == size, "each section lies within the file");
    }
    invariant(cr::front_of(sections).substr(cr::preamble::size) == sb::to_text(index),
              "an index reads back");
    return true;
}

std::string saved_again(std::string_view saved) {
    sb::oob::roster peers({1, 0}, 0);
    sb::oob::mailbox box(peers, 1024);
    box.hold_back();
    box.restore_unreceived(sb::to_bytes(saved));
    box.let_through();
    return std::string(box.save_unreceived().text());
}

bool run_messages(std::string_view saved) {
    const auto again = unless_refused([&] { return saved_again(saved); });
    invariant(!again || saved_again(*again) == *again, "saved messages read back");
    return again.has_value();
}

bool run_manifests(std::string_view input) {
    script from(input);
    const auto chosen = static_cast<stored>(from.number() % 3);
    if (chosen == stored::manifest) return run_manifest(std::string(from.rest()));
    return chosen == stored::sections ? run_sections(from.rest()) : run_messages(from.rest());
}

texts manifest_seeds() {
    cr::manifest written;
    written.checkpointer = "state";
    written.programs = {sb::program("./a", "\xff").set_count(2).set_variable("N", "\n")};
    written.options = cr::policy{.every = std::chrono::seconds(5)}.record();
    written.job = {{"job", 10, 0xabc}};
    written.ranks = {{}, {{"rank-1/core", 1, 2}}};

    const sb::bytes_view bytes = sb::to_bytes("bytes");
    const std::vector<cr::section> sections{{"grid", "double", bytes}, {"", "", {}}};
    const std::vector messages{std::tuple(sb::name{1, 1}, sb::tag(7), bytes),
                               std::tuple(sb::name{2, 0}, sb::tag(7), sb::bytes_view())};
    return {choice(stored::manifest) + cr::to_json_text(written),
            choice(stored::sections) + cr::front_of(sections) + "bytes",
            choice(stored::messages) + packed(messages)};
}

}  // namespace

target manifests_target() {
    return {
        "manifests",
        run_manifests,
        manifest_seeds,
        {R"({"bytes":[255]})", "null", "[]", "{}", "1e300", "-1", "../", "18446744073709551615"}};
}

}  // namespace fuzz
