#include <algorithm>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <sys/resource.h>

#include <sideband/core/setting.hpp>

#include "doctor.hpp"

namespace sideband::command {
namespace {

/// A limit is lacking if it leaves no room for this many ranks on one host.
constexpr rlim_t ample_ranks = 512;

rlimit limit_on(int resource) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    return limit;
}

std::string count_text(rlim_t count) {
    return count == RLIM_INFINITY ? "unlimited" : std::to_string(count);
}

finding judge(std::string_view topic, bool is_enough, std::string detail, std::string advice) {
    if (is_enough) return {topic, finding::verdict::ok, std::move(detail)};
    return {topic, finding::verdict::lacking, std::move(detail), std::move(advice)};
}

finding examine_descriptors() {
    constexpr rlim_t for_each_rank = 7;
    constexpr rlim_t spare = 64;
    constexpr rlim_t wanted = (ample_ranks * for_each_rank) + spare;
    // The launcher raises its own soft limit.
    const rlim_t most = limit_on(RLIMIT_NOFILE).rlim_max;
    return judge("open files", most >= wanted,
                 fmt::format("{}, enough for at least {} ranks on this host", most,
                             (std::max(most, spare) - spare) / for_each_rank),
                 fmt::format("Raise the hard limit (ulimit -Hn) to {} or more: nofile in "
                             "/etc/security/limits.conf, or docker run --ulimit nofile=N.",
                             wanted));
}

/// The tightest pids.max from this process's cgroup (version 2) upwards.
rlim_t cgroup_task_limit() {
    rlim_t least = RLIM_INFINITY;
    std::ifstream memberships("/proc/self/cgroup");
    for (std::string line; std::getline(memberships, line);) {
        if (!line.starts_with("0::/")) continue;
        for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
            // Where there is no limit it holds "max", which does not read as a number.
            rlim_t most = 0;
            if (std::ifstream("/sys/fs/cgroup" / group / "pids.max") >> most)
                least = std::min(least, most);
            if (group.empty()) break;
        }
    }
    return least;
}

finding examine_processes() {
    // Threads count too, and so does all else that the user runs.
    constexpr rlim_t wanted = 2 * ample_ranks;
    const rlim_t of_user = limit_on(RLIMIT_NPROC).rlim_cur;
    const rlim_t of_group = cgroup_task_limit();
    const std::string_view way = of_user <= of_group
                                     ? "ulimit -u, or nproc in /etc/security/limits.conf"
                                     : "TasksMax in systemd, or docker run --pids-limit N";
    return judge("processes", std::min(of_user, of_group) >= wanted,
                 fmt::format("{} for this user, and {} for this cgroup", count_text(of_user),
                             count_text(of_group)),
                 fmt::format("Raise the lower to {} or more: {}.", wanted, way));
}

finding examine_locked_memory(io::backend& backend) {
    constexpr rlim_t wanted_kib = 8192;
    const rlim_t most = limit_on(RLIMIT_MEMLOCK).rlim_cur;
    const bool is_needed =
        backend.name() == "io_uring" || backend.ring_refusal() == std::errc::not_enough_memory;
    return judge(
        "locked memory", !is_needed || most >= wanted_kib * 1024,
        fmt::format("{}, {}",
                    most == RLIM_INFINITY ? "unlimited" : text_form<std::size_t>::print(most),
                    is_needed ? "for the rings of all your ranks" : "and epoll needs none"),
        fmt::format("Ranks that get no ring use epoll. Raise the limit (ulimit -l) to {} "
                    "KiB or more: memlock in /etc/security/limits.conf.",
                    wanted_kib));
}

}  // namespace

std::vector<finding> examine_limits(io::backend& backend) {
    return {examine_descriptors(), examine_processes(), examine_locked_memory(backend)};
}

}  // namespace sideband::command
