#include <nlohmann/json.hpp>
#include <sodium.h>

#include "renderer.hpp"

namespace sideband::iof {
namespace {

std::string base64(std::string_view bytes) {
    std::string text(sodium_base64_ENCODED_LEN(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
    ::sodium_bin2base64(text.data(), text.size(),
                        reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                        sodium_base64_VARIANT_ORIGINAL);
    text.pop_back();
    return text;
}

/// JSON holds only UTF-8, and no byte may be lost.
std::string content_member(std::string_view line) {
    try {
        return R"("text":)" + nlohmann::json(line).dump();
    } catch (const nlohmann::json::type_error&) {
        return R"("base64":")" + base64(line) + '"';
    }
}

}  // namespace

void render_json(const chunk& next, std::string& out) {
    const std::string opening =
        fmt::format(R"({{"job":{},"rank":{},"stream":"{}","time":"{}",)", next.source().job,
                    next.source().rank, to_string(next.stream()), format_time(next.time()));
    for (std::string_view text = next.text(); !text.empty();) {
        const std::string_view line = first_line(text);
        out.append(opening).append(content_member(line)).append("}\n");
        text.remove_prefix(line.size());
    }
}

}  // namespace sideband::iof
