#include <sideband/core/error.hpp>
#include <sideband/core/name.hpp>
#include <sideband/core/text.hpp>

namespace sideband {
namespace {

constexpr std::string_view wildcard = "*";
constexpr std::string_view runtime = "runtime";

std::optional<job_id> parse_job(std::string_view text) {
    if (text == wildcard) return any_job;
    if (text == runtime) return runtime_job;
    return detail::parse_number<job_id>(text);
}

std::optional<int> parse_rank(std::string_view text) {
    if (text == wildcard) return any_rank;
    return text.starts_with('-') ? std::nullopt : detail::parse_number<int>(text);
}

}  // namespace

std::string to_string(name process) {
    std::string text = std::to_string(process.job);
    if (process.job == any_job) text = wildcard;
    if (process.job == runtime_job) text = runtime;
    text += '.';
    text += process.rank == any_rank ? std::string(wildcard) : std::to_string(process.rank);
    return text;
}

name parse_name(std::string_view text) {
    if (const std::size_t dot = text.find('.'); dot != std::string_view::npos) {
        const auto job = parse_job(text.substr(0, dot));
        const auto rank = parse_rank(text.substr(dot + 1));
        if (job && rank) return {*job, *rank};
    }
    throw error(errc::invalid_argument,
                fmt::format("'{}' is not a name: expected JOB.RANK, such as 1.0", text));
}

}  // namespace sideband
