#include "section_index.hpp"

#include <array>
#include <utility>

#include <sideband/core/endian.hpp>

#include "checked_file.hpp"

namespace sideband::cr {
namespace {

constexpr std::string_view sections_magic = "SBSECT01";
constexpr std::size_t word_size = sizeof(std::uint64_t);

void append_word(std::string& to, std::uint64_t value) {
    std::array<std::byte, word_size> bytes;
    detail::store_little(bytes.data(), value);
    to += to_text(bytes);
}

class index_cursor {
public:
    index_cursor(bytes_view bytes, const std::string& path) noexcept : rest_(bytes), path_(&path) {}

    [[nodiscard]] bool at_end() const noexcept { return rest_.empty(); }
    std::uint64_t word() { return detail::load_little<std::uint64_t>(take(word_size).data()); }
    std::string text() { return std::string(to_text(take(word()))); }

    bytes_view take(std::uint64_t count) {
        if (count > rest_.size()) throw damage(*path_, "its index ends too soon");
        return std::exchange(rest_, rest_.subspan(count)).first(count);
    }

private:
    bytes_view rest_;
    const std::string* path_;
};

}  // namespace

std::string front_of(std::span<const section> sections) {
    std::string index;
    for (const section& each : sections) {
        append_word(index, each.bytes.size());
        append_word(index, each.name.size());
        index += each.name;
        append_word(index, each.type.size());
        index += each.type;
    }
    std::string front(sections_magic);
    append_word(front, index.size());
    append_word(front, checksum_of(to_bytes(index)));
    return front + index;
}

preamble parse_preamble(bytes_view bytes, std::uint64_t file_size, const std::string& path) {
    index_cursor cursor(bytes, path);
    const bool has_magic = to_text(cursor.take(word_size)) == sections_magic;
    preamble found{.index_size = cursor.word(), .index_checksum = cursor.word()};
    if (!has_magic || file_size < preamble::size || found.index_size > file_size - preamble::size)
        throw damage(path, "it does not begin as a file of sections does");
    found.sections_size = file_size - preamble::size - found.index_size;
    return found;
}

std::vector<section_heading> parse_index(bytes_view index, const preamble& found,
                                         const std::string& path) {
    if (checksum_of(index) != found.index_checksum)
        throw damage(path, "the checksum of its index is wrong");
    std::vector<section_heading> headings;
    std::uint64_t unclaimed = found.sections_size;
    for (index_cursor cursor(index, path); !cursor.at_end();) {
        section_heading& next = headings.emplace_back();
        next.size = cursor.word();
        next.name = cursor.text();
        next.type = cursor.text();
        if (next.size > unclaimed) throw damage(path, "its index lists more than it holds");
        unclaimed -= next.size;
    }
    return headings;
}

}  // namespace sideband::cr
