#include <fmt/format.h>

#include <sideband/core/error.hpp>
#include <sideband/launch/job_spec.hpp>

#include "../core/checks.hpp"

namespace sideband {
namespace {

void require_text(const std::string& text, std::string_view what) {
    require(text.find('\0') == std::string::npos, fmt::format("{} cannot hold a NUL byte", what));
}

}  // namespace

program& program::set_variable(std::string_view variable, std::string_view value) {
    variables.emplace_back(variable, value);
    return *this;
}

int job_spec::checked_size() const {
    require(!programs.empty(), "a job needs a program");
    std::int64_t size = 0;
    for (const program& each : programs) {
        require(!each.command.empty() && !each.command[0].empty(), "a program needs a name");
        require(each.count > 0,
                fmt::format("the count of ranks must be at least 1, not {}", each.count));
        for (const std::string& word : each.command) require_text(word, "an argument");
        require_text(each.directory, "a directory");
        for (const auto& [variable, value] : each.variables) {
            require(!variable.empty() && variable.find('=') == std::string::npos,
                    fmt::format("'{}' cannot be the name of a variable", variable));
            require_text(variable + value, "a variable");
        }
        size += each.count;
    }
    if (size > max_job_size) {
        throw error(errc::limit_exceeded,
                    fmt::format("a job has at most {} ranks, not {}", max_job_size, size));
    }
    require(!input_rank || (*input_rank >= any_rank && *input_rank < size),
            fmt::format("input cannot go to rank {} of a job of {}", input_rank.value_or(0), size));
    require(host_of.empty() || std::ssize(host_of) == size,
            fmt::format("hosts are given for {} ranks of a job of {}", host_of.size(), size));
    require(per_host >= 0, "the count of ranks for each host cannot be negative");
    require(grace >= duration::zero(), "the grace cannot be negative");
    require(!timeout || *timeout > duration::zero(), "the timeout must be more than 0");
    return static_cast<int>(size);
}

}  // namespace sideband
