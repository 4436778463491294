#include <cctype>

#include <fmt/core.h>

#include <sideband/core/error.hpp>
#include <sideband/core/settings.hpp>
#include <sideband/core/text.hpp>

namespace sideband {

std::string any_setting::variable() const {
    std::string spelled = "SIDEBAND_";
    for (const char letter : name_) spelled += static_cast<char>(std::toupper(letter));
    return spelled;
}

void any_setting::refuse(std::string_view value, std::string_view reason) const {
    throw error(errc::invalid_argument,
                fmt::format("bad value '{}' for {} ({}): {}", value, name_, variable(), reason));
}

settings::settings() = default;
settings::settings(const settings& other) : settings() { *this = other; }
settings& settings::operator=(const settings& other) = default;
settings::~settings() = default;

void settings::set(std::string_view name, std::string_view text) {
    for (any_setting* each : all_) {
        if (each->name() == name) return each->parse(text);
    }
    throw error(errc::invalid_argument, fmt::format("there is no setting named '{}'", name));
}

void settings::read_environment(std::span<const std::string> environment) {
    for (any_setting* each : all_) {
        const auto text = detail::find_variable(environment, each->variable());
        if (text && !text->empty() && !each->is_set()) each->parse(*text);
    }
}

}  // namespace sideband
