#include <fmt/core.h>

#include <sideband/core/error.hpp>
#include <sideband/core/settings.hpp>
#include <sideband/core/text.hpp>

namespace sideband {

settings::settings() = default;
settings::settings(const settings& other) : settings() { *this = other; }
settings& settings::operator=(const settings& other) = default;
settings::~settings() = default;

std::span<any_setting* const> settings::all() const noexcept { return all_; }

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
