#include "spawn.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <sideband/core/text.hpp>

#include "linux_calls.hpp"

namespace sideband::io {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& each : strings) pointers.push_back(const_cast<char*>(each.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

std::vector<std::string> places_for_program(const child_spec& spec) {
    const std::string& program = spec.command.front();
    if (program.starts_with('/')) return {program};
    if (program.find('/') != std::string::npos) return {program, spec.origin + '/' + program};
    std::vector<std::string> places;
    const auto search = detail::find_variable(spec.environment, "PATH").value_or("/usr/bin:/bin");
    // Entries are taken as they are, and an empty one is the current directory.
    for (std::size_t begin = 0, end = 0; begin <= search.size(); begin = end + 1) {
        end = std::min(search.find(':', begin), search.size());
        const std::string_view entry = search.substr(begin, end - begin);
        places.push_back(std::string(entry.empty() ? "." : entry) + '/' + program);
    }
    return places;
}

/// All that the child needs, made beforehand since it may not allocate.
struct launch_plan {
    const child_spec* spec;
    std::array<int, 3> streams;
    custody over;
    std::vector<char*> arguments;
    std::vector<char*> environment;
    path_search* search;
    cpu_set_t cpus{};
    child_event outcome;  ///< Written by a child that fails; it shares our memory until it execs.
};

/// Returns only if it fails. Unlike `execvp`, it never hands a file to the shell.
int run_child(launch_plan& plan) {
    ::setpgid(0, 0);
    if (plan.over == custody::descendants) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int i = 0; i < 3; ++i) {
        if (plan.streams[i] >= 0) ::dup2(plan.streams[i], i);
    }
    if (plan.spec->channel >= 0) ::dup2(plan.spec->channel, channel_descriptor);
    if (!plan.spec->cpus.empty()) ::sched_setaffinity(0, sizeof plan.cpus, &plan.cpus);
    if (::chdir(plan.spec->directory.c_str()) != 0) {
        plan.outcome.what = child_event::kind::cannot_enter;
        plan.outcome.value = errno;
        return 1;
    }
    const sigset_t none = signal_set({});
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    int cause = ENOENT;
    path_search& search = *plan.search;
    for (std::size_t left = search.places.size(); left != 0; --left) {
        const std::string& place = search.places[search.found];
        ::execve(place.c_str(), plan.arguments.data(), plan.environment.data());
        // A directory on the PATH that we may not search does not make the program exist.
        const int met = errno;
        if (met != ENOENT && met != ENOTDIR && ::access(place.c_str(), F_OK) == 0) cause = met;
        search.found = (search.found + 1) % search.places.size();
    }
    const auto exists = [](const std::string& place) { return ::access(place.c_str(), F_OK) == 0; };
    plan.outcome.what = cause == ENOENT && std::ranges::any_of(search.places, exists)
                            ? child_event::kind::lacks_interpreter
                            : child_event::kind::cannot_execute;
    plan.outcome.value = cause;
    return 1;
}

std::vector<pid_t> list_processes() {
    std::vector<pid_t> found;
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
        if (const auto process = detail::parse_number<pid_t>(entry.path().filename().native()))
            found.push_back(*process);
    }
    return found;
}

pid_t parent_of(pid_t process) {
    std::array<char, 256> text{};
    const std::string path = "/proc/" + std::to_string(process) + "/stat";
    const scoped_descriptor from(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (::read(from.get(), text.data(), text.size() - 1) <= 0) return 0;
    // It reads "pid (name) state parent ...", and the name may hold anything.
    const std::string_view line(text.data());
    const auto fields = detail::split(line.substr(line.rfind(')') + 1), ' ');
    return fields.size() > 1 ? detail::parse_number<pid_t>(fields[1]).value_or(0) : 0;
}

}  // namespace

child_event spawn_child(child_id id, const child_spec& spec, std::array<int, 3> streams,
                        custody over, path_search& last) {
    std::vector<std::string> places = places_for_program(spec);
    if (places != last.places || spec.directory != last.directory)
        last = {std::move(places), spec.directory};
    launch_plan plan{.spec = &spec,
                     .streams = streams,
                     .over = over,
                     .arguments = pointers_to(spec.command),
                     .environment = pointers_to(spec.environment),
                     .search = &last,
                     .outcome = {.child = id}};
    for (const int cpu : spec.cpus) CPU_SET(cpu, &plan.cpus);

    // NOLINTBEGIN(*-vfork, *-unsafe-functions): posix_spawn has no parent-death signal or affinity.
    const pid_t child = ::vfork();
    if (child == 0) ::_exit(run_child(plan));
    // NOLINTEND(*-vfork, *-unsafe-functions)
    if (child < 0) return {id, child_event::kind::cannot_execute, errno};
    if (plan.outcome.what == child_event::kind::started) plan.outcome.value = child;
    return plan.outcome;
}

void kill_descendants() {
    // Each round kills our children, and theirs become ours. A child's id cannot be reused until we
    // reap it, so no stranger is ever hit.
    siginfo_t any{};
    while (::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0) {
        std::vector<pid_t> killed;
        for (const pid_t process : list_processes()) {
            if (parent_of(process) != ::getpid()) continue;
            if (::getpgid(process) == process) ::kill(-process, SIGKILL);
            if (::kill(process, SIGKILL) == 0) killed.push_back(process);
        }
        // What is left has changed its user, and is beyond our reach.
        if (killed.empty()) return;
        for (const pid_t each : killed) ::waitpid(each, nullptr, 0);
    }
}

brand make_brand(backend& source) noexcept {
    std::uint64_t bits = 0;
    source.randomize(std::as_writable_bytes(std::span(&bits, 1)));
    // Above any limit that is meant as one, and short of "unlimited".
    return brand{(bits >> 2U) | (std::uint64_t{1} << 62U)};
}

void wear(brand mark) noexcept {
    rlimit64 locks{};
    ::getrlimit64(RLIMIT_LOCKS, &locks);
    locks.rlim_cur = static_cast<std::uint64_t>(mark);
    ::setrlimit64(RLIMIT_LOCKS, &locks);
}

void kill_branded(brand mark) {
    // One that has been sent the signal forks no more, so a round that finds none new is the last.
    std::set<pid_t> killed;
    for (bool has_found = true; std::exchange(has_found, false);) {
        for (const pid_t process : list_processes()) {
            rlimit64 locks{};
            if (::prlimit64(process, RLIMIT_LOCKS, nullptr, &locks) != 0) continue;
            if (brand{locks.rlim_cur} != mark || !killed.insert(process).second) continue;
            ::kill(process, SIGKILL);
            has_found = true;
        }
    }
}

}  // namespace sideband::io
