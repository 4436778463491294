#include <algorithm>
#include <climits>
#include <cstdlib>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include "linux_calls.hpp"
#include "linux_host.hpp"

namespace sideband::io {
namespace {

using access = file_handle::access;

bool is_ready(int descriptor, short event) noexcept {
    pollfd asked{descriptor, event, 0};
    return ::poll(&asked, 1, 0) > 0;
}

bool is_in_background_of(int terminal) noexcept {
    const pid_t foreground = ::tcgetpgrp(terminal);
    return foreground > 0 && foreground != ::getpgrp();
}

/// Opens a pipe or terminal anew, which gives it flags of its own. Fails if it is another user's.
int reopen(int descriptor, const struct stat& about, interest use) {
    int unused = 0;
    // Opening a pseudo-terminal's master again would make a new terminal.
    const bool is_terminal =
        ::isatty(descriptor) != 0 && ::ioctl(descriptor, TIOCGPTN, &unused) != 0;
    if (!S_ISFIFO(about.st_mode) && !is_terminal) return -1;
    const int mode = use == interest::read ? O_RDONLY : O_WRONLY;
    return ::open(fmt::format("/proc/self/fd/{}", descriptor).c_str(),
                  mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

}  // namespace

file_handle linux_host::borrow(int descriptor, interest use) {
    const bool reading = use == interest::read;
    const std::string attempt =
        fmt::format("cannot {} descriptor {}", reading ? "read" : "write to", descriptor);
    struct stat about{};
    checked_call(attempt, [&] { return ::fstat(descriptor, &about); });
    if ((::fcntl(descriptor, F_GETFL) & O_ACCMODE) == (reading ? O_WRONLY : O_RDONLY)) {
        throw system_failure(EBADF, attempt);
    }

    file_handle copy{.number = reopen(descriptor, about, use)};
    const bool is_terminal = ::isatty(descriptor) != 0;
    if (copy.number < 0) {
        copy.number =
            checked_call(attempt, [&] { return ::fcntl(descriptor, F_DUPFD_CLOEXEC, 3); });
        if (S_ISSOCK(about.st_mode)) copy.how = access::socket;
        if (S_ISFIFO(about.st_mode) || is_terminal) copy.how = access::polled;
    }
    if (reading && is_terminal) copy.how = access::terminal;
    return copy;
}

std::array<int, 2> linux_host::make_pipe(interest use) {
    std::array<int, 2> ends{};
    checked_call("cannot make a pipe", [&] { return ::pipe2(ends.data(), O_CLOEXEC); });
    if (use == interest::write) std::swap(ends[0], ends[1]);
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return ends;
}

std::optional<std::array<int, 2>> linux_host::make_terminal(terminal_size size) {
    scoped_descriptor ours(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
    if (ours.get() < 0 || ::unlockpt(ours.get()) != 0) return std::nullopt;
    const int theirs = ::ioctl(ours.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (theirs < 0) return std::nullopt;
    termios modes{};
    ::tcgetattr(theirs, &modes);
    ::cfmakeraw(&modes);
    ::tcsetattr(theirs, TCSANOW, &modes);
    const winsize window{size.rows, size.columns, 0, 0};
    ::ioctl(theirs, TIOCSWINSZ, &window);
    return std::array{ours.release(), theirs};
}

status linux_host::read(file_handle from, writable_bytes into) noexcept {
    if (from.how == access::socket) {
        return system_call(
            [&] { return ::recv(from.number, into.data(), into.size(), MSG_DONTWAIT); });
    }
    if (from.how != access::plain && !is_ready(from.number, POLLIN)) return {.error = EAGAIN};
    // With that signal blocked, a read from the background fails instead of stopping us.
    std::optional<signal_mask> unstoppable;
    if (from.how == access::terminal) unstoppable.emplace(SIG_BLOCK, SIGTTIN);
    const status got = system_call([&] { return ::read(from.number, into.data(), into.size()); });
    if (got.error != EIO) return got;
    if (from.how == access::terminal && is_in_background_of(from.number)) return {.error = EBUSY};
    // This is how a terminal says that its other side has closed.
    return from.how == access::terminal || ::isatty(from.number) != 0 ? status() : got;
}

status linux_host::write(file_handle to, bytes_view from) noexcept {
    if (to.how == access::socket) {
        return system_call([&] {
            return ::send(to.number, from.data(), from.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        });
    }
    if (to.how != access::plain) {
        if (!is_ready(to.number, POLLOUT)) return {.error = EAGAIN};
        from = from.first(std::min<std::size_t>(from.size(), PIPE_BUF));
    }
    const signal_mask quiet(SIG_BLOCK, SIGPIPE, SIGXFSZ);
    const status written =
        system_call([&] { return ::write(to.number, from.data(), from.size()); });
    // A reader that leaves half-way through raises the signal too.
    if (written.value < from.size() && !written.would_block()) quiet.discard_pending();
    return written;
}

void linux_host::enlarge_pipe(int descriptor) noexcept {
    constexpr int size = 256 << 10;
    const int present = ::fcntl(descriptor, F_GETPIPE_SZ);
    if (present > 0 && present < size) ::fcntl(descriptor, F_SETPIPE_SZ, size);
}

std::optional<terminal_size> linux_host::terminal_size_of(int descriptor) noexcept {
    winsize window{};
    if (::ioctl(descriptor, TIOCGWINSZ, &window) != 0) return std::nullopt;
    return terminal_size{window.ws_row, window.ws_col};
}

bool linux_host::is_same_file(int first, int second) noexcept {
    struct stat one{};
    struct stat other{};
    return ::fstat(first, &one) == 0 && ::fstat(second, &other) == 0 &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

}  // namespace sideband::io
