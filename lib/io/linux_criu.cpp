#include <algorithm>

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <sideband/core/text.hpp>

#include "linux_imaging.hpp"

namespace sideband::io {
namespace {

/// Earlier ones do not know the memory layout and the sockets of recent kernels.
constexpr std::pair oldest_criu{4, 2};

pid_t start_criu(std::vector<std::string>& command, int output, const std::string& attempt) {
    std::vector<char*> words;
    words.reserve(command.size() + 1);
    for (std::string& each : command) words.push_back(each.data());
    words.push_back(nullptr);

    posix_spawn_file_actions_t streams;
    ::posix_spawn_file_actions_init(&streams);
    ::posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&streams, output, STDERR_FILENO);
    ::posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_t manner;
    ::posix_spawnattr_init(&manner);
    const sigset_t none = signal_set({});
    ::posix_spawnattr_setsigmask(&manner, &none);
    // In a group of its own, or the signals that are meant for the job would end it.
    ::posix_spawnattr_setflags(&manner, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    pid_t started = 0;
    const int problem =
        ::posix_spawnp(&started, words[0], &streams, &manner, words.data(), environ);
    ::posix_spawnattr_destroy(&manner);
    ::posix_spawn_file_actions_destroy(&streams);
    if (problem == 0) return started;
    throw error(errc::not_supported,
                fmt::format("{}: cannot run {}: {}; install CRIU, or name it in SIDEBAND_CRIU",
                            attempt, command[0], std::generic_category().message(problem)));
}

/// The first few of its errors, since the later ones follow from those.
std::string complaints_in(std::string_view output) {
    std::vector<std::string_view> lines = detail::split(output, '\n');
    const auto is_chatter = [](std::string_view line) { return line.find("Error") == line.npos; };
    if (!std::ranges::all_of(lines, is_chatter)) std::erase_if(lines, is_chatter);
    lines.resize(std::min<std::size_t>(lines.size(), 3));
    return lines.empty() ? "it gave no reason" : fmt::format("{}", fmt::join(lines, "; "));
}

/// From "Version: 4.2.1".
std::pair<int, int> criu_version_in(std::string_view output) {
    const auto lines = detail::split(output.substr(output.find(' ') + 1), '\n');
    const auto numbers = detail::split(lines.empty() ? "" : lines[0], '.');
    if (numbers.size() < 2) return {};
    return {detail::parse_number<int>(numbers[0]).value_or(0),
            detail::parse_number<int>(numbers[1]).value_or(0)};
}

}  // namespace

std::string run_criu(std::vector<std::string> command, const std::string& attempt,
                     const recall& stop) {
    const scoped_descriptor output(
        checked_call(attempt, [] { return ::memfd_create("criu-output", MFD_CLOEXEC); }));
    child_process criu(start_criu(command, output.get(), attempt));
    const scoped_descriptor handle(
        checked_call(attempt, [&] { return ::syscall(SYS_pidfd_open, criu.id(), 0); }));
    block_until_readable(handle.get(), stop);
    const int ending = criu.wait();
    ::lseek(output.get(), 0, SEEK_SET);
    std::string said = read_rest(output.get(), attempt);
    if (ending == 0) return said;
    throw error(errc::not_supported, fmt::format("{}: {}", attempt, complaints_in(said)));
}

void linux_imaging::check(const std::string& criu, const recall& stop) {
    const std::string attempt = "CRIU cannot be used here";
    const std::pair version = criu_version_in(run_criu({criu, "--version"}, attempt, stop));
    if (version < oldest_criu) {
        throw error(errc::not_supported,
                    fmt::format("{}: {} is version {}.{}, and {}.{} is the oldest that works",
                                attempt, criu, version.first, version.second, oldest_criu.first,
                                oldest_criu.second));
    }
    run_criu({criu, "check"}, attempt, stop);
}

}  // namespace sideband::io
