#include <cstring>
#include <filesystem>

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <sideband/core/text.hpp>
#include <sideband/io/errand.hpp>

#include "linux_imaging.hpp"

// An image needs its old process id, so it is restored in a namespace of its own:
//
//     stand-in --- init --+-- the restored process
//                         +-- sensor
//
// The launcher signals the stand-in's process group, which the restored process cannot join. Most
// signals are passed down. SIGKILL ends init, and with it the namespace. SIGSTOP stops the sensor,
// which is in that group only so that init can see it happen.
//
// Init's working directory is the stand-in's /proc, where the restored process finds its outer id.

namespace sideband::io {
namespace {

constexpr auto cannot_restore = "cannot restore an image";

int next_signal() noexcept {
    sigset_t all;
    ::sigfillset(&all);
    return static_cast<int>(system_call([&] { return ::sigwaitinfo(&all, nullptr); }).value);
}

void mount_own_proc() {
    checked_call(cannot_restore, [] { return ::unshare(CLONE_NEWNS); });
    checked_call(cannot_restore,
                 [] { return ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr); });
    checked_call(cannot_restore, [] {
        return ::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr);
    });
}

/// So that neither CRIU nor its helpers get it.
void count_ids_from(const std::string& id) {
    const scoped_descriptor last(checked_call(cannot_restore, [] {
        return ::open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC);
    }));
    checked_call(cannot_restore, [&] { return ::write(last.get(), id.data(), id.size()); });
}

/// Gives the restored process's status, as `waitpid` does.
int serve_as_init(const std::string& criu, const std::string& folder) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const std::string id = read_whole(folder + std::string(image_id_file));
    const pid_t restored = detail::parse_number<pid_t>(id).value_or(0);
    if (restored <= 2) throw error(errc::invalid_argument, folder + " holds no image");
    const pid_t sensor = checked_call(cannot_restore, [] { return ::fork(); });
    if (sensor == 0) {
        for (;;) ::pause();
    }
    ::setsid();
    const scoped_descriptor outer_proc(
        checked_call(cannot_restore, [] { return ::open("/proc", O_PATH | O_CLOEXEC); }));
    mount_own_proc();
    count_ids_from(id);
    run_criu(
        {criu, "restore", "--restore-detached", "--images-dir", folder, "--manage-cgroups=ignore"},
        "CRIU could not restore " + folder, recall());
    checked_call(cannot_restore, [&] { return ::fchdir(outer_proc.get()); });
    ::kill(restored, wake_signal());

    for (;;) {
        const int number = next_signal();
        if (number != SIGCHLD) ::kill(-restored, number);
        int news = 0;
        for (pid_t of = 0; (of = ::waitpid(-1, &news, WNOHANG | WUNTRACED)) > 0;) {
            if (of == sensor && WIFSTOPPED(news)) ::kill(-restored, SIGSTOP);
            if (of == restored && !WIFSTOPPED(news)) return news;
        }
    }
}

[[noreturn]] void end_as(int ending) noexcept {
    if (WIFSIGNALED(ending)) {
        const rlimit no_core{};
        ::setrlimit(RLIMIT_CORE, &no_core);
        const struct sigaction by_default{};
        ::sigaction(WTERMSIG(ending), &by_default, nullptr);
        const signal_mask let_in(SIG_UNBLOCK, WTERMSIG(ending));
        ::kill(::getpid(), WTERMSIG(ending));
    }
    ::_exit(WEXITSTATUS(ending));
}

}  // namespace

int linux_imaging::outer_process_id() {
    std::error_code unknown;
    const std::string id = std::filesystem::read_symlink("/proc/1/cwd/self", unknown);
    if (unknown) throw system_failure(unknown.value(), "cannot tell this process's id");
    return detail::parse_number<int>(id).value();
}

void linux_imaging::stand_in(const std::string& criu, const std::string& folder) {
    std::array<int, 2> ends{};
    checked_call(cannot_restore, [&] { return ::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK); });
    const scoped_descriptor from_init(ends[0]);
    scoped_descriptor to_stand_in(ends[1]);
    const struct sigaction by_default{};
    ::sigaction(SIGCHLD, &by_default, nullptr);
    const all_signals_blocked to_be_passed_on;
    checked_call(cannot_restore, [] { return ::unshare(CLONE_NEWPID); });
    const pid_t init = checked_call(cannot_restore, [] { return ::fork(); });
    if (init == 0) {
        // The first process of a namespace cannot die of a signal of its own, so it tells instead.
        std::string report;
        try {
            report = std::to_string(serve_as_init(criu, folder));
        } catch (const std::exception& failure) {
            report = failure.what();
        }
        system_call([&] { return ::write(to_stand_in.get(), report.data(), report.size()); });
        ::_exit(0);
    }
    ::close(to_stand_in.release());

    int ending = 0;
    while (::waitpid(init, &ending, WNOHANG) == 0) {
        if (const int number = next_signal(); number != SIGCHLD) ::kill(init, number);
    }
    const std::string report = read_rest(from_init.get(), cannot_restore);
    if (report.empty()) end_as(ending);
    if (const auto told = detail::parse_number<int>(report)) end_as(*told);
    throw error(errc::not_supported, report);
}

}  // namespace sideband::io
