#include "placement.hpp"

#include <fmt/format.h>

#include <sideband/core/error.hpp>
#include <sideband/core/text.hpp>

namespace sideband::launch {
namespace {

constexpr auto session_variable = "SIDEBAND_SESSION";
constexpr auto host_variable = "SIDEBAND_HOST";
constexpr auto image_variable = "SIDEBAND_IMAGE";
constexpr auto job_variable = "SIDEBAND_JOB";
constexpr auto rank_variable = "SIDEBAND_RANK";
constexpr auto size_variable = "SIDEBAND_SIZE";

int number_in(std::span<const std::string> environment, std::string_view variable) {
    const std::string_view text = detail::find_variable(environment, variable).value_or("");
    if (const auto number = detail::parse_number<int>(text); number && *number >= 0) return *number;
    throw error(errc::invalid_argument,
                fmt::format("bad value '{}' for {}, which the launcher sets", text, variable));
}

}  // namespace

placement placement::from_environment(std::span<const std::string> environment) {
    const std::string_view directory =
        detail::find_variable(environment, session_variable).value_or("");
    if (directory.empty()) return {};
    return {.self = {static_cast<job_id>(number_in(environment, job_variable)),
                     number_in(environment, rank_variable)},
            .size = number_in(environment, size_variable),
            .session = std::string(directory),
            .host = std::string(detail::find_variable(environment, host_variable).value_or("")),
            .image = std::string(detail::find_variable(environment, image_variable).value_or(""))};
}

std::vector<std::pair<std::string, std::string>> placement::variables() const {
    return {{session_variable, session},
            {host_variable, host},
            {image_variable, image},
            {job_variable, std::to_string(self.job)},
            {rank_variable, std::to_string(self.rank)},
            {size_variable, std::to_string(size)}};
}

}  // namespace sideband::launch
