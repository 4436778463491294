#include <chrono>
#include <filesystem>
#include <unordered_map>
#include <unordered_set>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <sideband/core/unpack.hpp>

#include "keeper_protocol.hpp"
#include "linux_calls.hpp"
#include "spawn.hpp"

// The keeper is two processes, each a subreaper, so that descendants cannot slip away to init:
//
//     owner --- guard --- keeper --- children
//
// If the owner or the guard dies, the keeper kills all below it. If the keeper dies, its children
// fall to the guard, which does the same. If both die, the owner finds them by their brand. With
// `custody::groups` neither is a subreaper, so that a disowned child does slip away.

namespace sideband::io {
namespace {

constexpr int to_owner = 3;  // The socket.

constexpr std::chrono::seconds time_to_tidy_up{1};

/// It does not reap the child.
void await_exit(pid_t child, std::chrono::steady_clock::time_point deadline) {
    const scoped_descriptor handle(static_cast<int>(::syscall(SYS_pidfd_open, child, 0)));
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd ended{handle.get(), POLLIN, 0};
    if (left.count() > 0) ::poll(&ended, 1, static_cast<int>(left.count()));
}

class keeper_process {
public:
    explicit keeper_process(custody over) noexcept : over_(over) {}

    /// Serves until told to quit. False if its owner has gone instead.
    bool serve(pid_t guard, int owner) {
        const sigset_t watched = signal_set(std::array{SIGCHLD});
        const int signals = ::signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
        ::prctl(PR_SET_PDEATHSIG, SIGCHLD);
        while (::getppid() == guard && !quitting_) {
            std::array<pollfd, 3> waits{
                {{signals, POLLIN, 0}, {to_owner, POLLIN, 0}, {owner, POLLIN, 0}}};
            ::poll(waits.data(), waits.size(), -1);
            if (waits[2].revents != 0) return false;
            signalfd_siginfo unused{};
            if (waits[0].revents != 0 && ::read(signals, &unused, sizeof unused) > 0) reap();
            if (waits[1].revents != 0 && !obey()) return false;
        }
        return true;
    }

    void kill_all() {
        if (over_ == custody::descendants) return kill_descendants();
        // They are asked first: a daemon that is starting has files, and no keeper to remove them.
        std::erase_if(running_, [&](const auto& each) { return disowned_.contains(each.second); });
        for (const auto& [leader, id] : running_) {
            for (const int number : {SIGTERM, SIGCONT}) signal({id}, number);
        }
        const auto deadline = std::chrono::steady_clock::now() + time_to_tidy_up;
        for (const auto& [leader, id] : running_) {
            await_exit(leader, deadline);
            signal({id}, SIGKILL);
            ::waitpid(leader, nullptr, 0);
        }
    }

private:
    /// Carries out one order. False at the end of the stream.
    bool obey() {
        order_heading heading;
        const writable_bytes into = std::as_writable_bytes(std::span(&heading, 1));
        child_descriptors received = heading.enclosed;
        order_message message(std::span<const writable_bytes>(&into, 1));
        if (message.receive(to_owner, received, MSG_WAITALL).value != sizeof heading) return false;
        const int* next = received.data();
        for (int& each : heading.enclosed) {
            if (each >= 0) each = *next++;
        }
        buffer body(std::size_t{heading.size});
        if (!body.empty() &&
            ::recv(to_owner, body.data(), body.size(), MSG_WAITALL) != heading.size)
            return false;

        switch (heading.what) {
        case order::spawn: spawn(heading.enclosed, body); break;
        case order::signal:
            std::apply([&](auto&& ids, int number) { signal(ids, number); },
                       unpack<std::vector<child_id>, int>(body));
            report({.child = signal_sent});
            break;
        case order::release: release(unpack<std::vector<child_id>>(body)); break;
        case order::disown: disowned_.insert(unpack<child_id>(body)); break;
        case order::quit: quitting_ = true; break;
        }
        return true;
    }

    void spawn(const child_descriptors& given, const buffer& body) {
        auto [id, spec] = unpack<child_id, child_spec>(body);
        spec.channel = given[3];
        const child_event outcome =
            spawn_child(id, spec, {given[0], given[1], given[2]}, over_, search_);
        for (const int each : given) {
            if (each >= 0) ::close(each);
        }
        if (outcome.what == child_event::kind::started) {
            groups_[id] = outcome.value;
            running_[outcome.value] = id;
        }
        report(outcome);
    }

    /// Having a child in the group proves that its id has not passed to strangers.
    static bool is_ours(pid_t group) {
        siginfo_t unused{};
        return ::waitid(P_PGID, static_cast<id_t>(group), &unused, WEXITED | WNOHANG | WNOWAIT) ==
               0;
    }

    void signal(const std::vector<child_id>& children, int number) const {
        for (const child_id id : children) {
            const auto found = groups_.find(id);
            if (found == groups_.end()) continue;
            const pid_t leader = found->second;
            if (is_ours(leader)) ::kill(-leader, number);
            if (running_.contains(leader) && ::getpgid(leader) != leader) ::kill(leader, number);
        }
    }

    void release(const std::vector<child_id>& children) {
        signal(children, SIGKILL);
        search_ = {};
        for (const child_id id : children) {
            groups_.erase(id);
            lingering_.erase(id);
        }
        if (groups_.empty() && running_.empty()) kill_descendants();
    }

    void reap() {
        int status = 0;
        for (siginfo_t next{};
             ::waitid(P_ALL, 0, &next, WEXITED | WNOHANG | WNOWAIT) == 0 && next.si_pid != 0;
             next = {}) {
            const pid_t ended = next.si_pid;
            const auto entry = running_.extract(ended);
            // The rest of its group will not fall to us, and its id is ours only until it is
            // reaped.
            if (entry && over_ == custody::groups && !disowned_.contains(entry.mapped()))
                ::kill(-ended, SIGKILL);
            ::waitpid(ended, &status, 0);
            if (!entry) continue;
            using enum child_event::kind;
            report(WIFEXITED(status) ? child_event{entry.mapped(), exited, WEXITSTATUS(status)}
                                     : child_event{entry.mapped(), signalled, WTERMSIG(status)});
            if (groups_.contains(entry.mapped())) lingering_.insert(entry.mapped());
        }
        std::erase_if(lingering_, [&](child_id id) {
            if (is_ours(groups_.at(id))) return false;
            groups_.at(id) = no_group;
            report({id, child_event::kind::group_empty});
            return true;
        });
    }

    static void report(const child_event& event) {
        ::send(to_owner, &event, sizeof event, MSG_NOSIGNAL);
    }

    /// Above any real process id.
    static constexpr pid_t no_group = 0x7fff'ffff;

    custody over_;
    path_search search_;
    std::unordered_set<child_id> disowned_;
    std::unordered_map<child_id, pid_t> groups_;  ///< Of those not yet released.
    std::unordered_map<pid_t, child_id> running_;
    std::unordered_set<child_id> lingering_;  ///< Ended, but with others still in their groups.
    bool quitting_ = false;
};

/// Lets go of the owner's terminal, descriptors and signal handlers.
void detach(int from_owner, const keeper_setup& setup) {
    ::setsid();
    ::dup2(from_owner, to_owner);
    ::fcntl(to_owner, F_SETFD, FD_CLOEXEC);
    ::closefrom(to_owner + 1);
    const int null = ::open("/dev/null", O_RDWR);
    for (int each = 0; each < 3; ++each) ::dup2(null, each);
    if (null > to_owner) ::close(null);
    struct sigaction by_default{};
    for (int number = 1; number < NSIG; ++number) ::sigaction(number, &by_default, nullptr);
    if (setup.open_files) ::setrlimit(RLIMIT_NOFILE, &*setup.open_files);
}

void take_role(const char* title, custody over) {
    // A title without the command's name, so that `pkill sideband` leaves someone to clean up.
    ::prctl(PR_SET_NAME, title);
    if (over == custody::descendants) ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

}  // namespace

void become_keeper(int from_owner, const keeper_setup& setup, brand mark) noexcept {
    detach(from_owner, setup);
    if (setup.over == custody::descendants) wear(mark);
    take_role("sb-guard", setup.over);
    const pid_t guard = ::getpid();
    // The socket alone would not show the owner's death, if it had forked.
    const pid_t owner_id = ::getppid();
    const auto owner = static_cast<int>(::syscall(SYS_pidfd_open, owner_id, 0));
    const pid_t keeper = ::fork();
    bool owner_lives = true;
    // With no process to spare the guard serves by itself, so that each child says what is lacking.
    if (keeper <= 0) {
        take_role("sb-keeper", setup.over);
        keeper_process serving(setup.over);
        owner_lives = serving.serve(keeper == 0 ? guard : owner_id, owner);
        serving.kill_all();
    } else {
        ::waitpid(keeper, nullptr, 0);
        kill_descendants();
    }
    if (keeper != 0) owner_lives = ::getppid() == owner_id;
    std::error_code ignored;
    if (!owner_lives) std::filesystem::remove_all(setup.scratch_directory, ignored);
    ::_exit(0);
}

}  // namespace sideband::io
