#include <algorithm>
#include <climits>
#include <filesystem>
#include <iterator>

#include <fmt/format.h>
#include <netdb.h>
#include <sched.h>
#include <sys/signalfd.h>

#include <sideband/core/text.hpp>

#include "keeper_client.hpp"
#include "keeper_pool.hpp"
#include "linux_calls.hpp"
#include "linux_host.hpp"

namespace sideband::io {
namespace {

/// One daemon can give orders to about this many.
constexpr int most_keepers = 4;

/// A fork copies the page tables, and makes each page fault when it is next written.
bool is_cheap_to_fork(host& self) {
    constexpr std::size_t most_pages = 32'768;
    const buffer sizes = self.read_file("/proc/self/statm", 256);
    return detail::parse_number<std::size_t>(detail::split(sizes.text(), ' ').at(1)) < most_pages;
}

}  // namespace

std::string linux_host::host_name() {
    std::array<char, HOST_NAME_MAX + 1> text{};
    ::gethostname(text.data(), text.size() - 1);
    return text.data();
}

std::vector<address> linux_host::resolve(const std::string& sought, std::uint16_t port) {
    const addrinfo wanted{.ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (const int problem = ::getaddrinfo(sought.c_str(), nullptr, &wanted, &first)) {
        throw error(errc::not_found,
                    fmt::format("cannot find host '{}': {}", sought, ::gai_strerror(problem)));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
    std::vector<address> found;
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        std::array<char, NI_MAXHOST> text{};
        ::getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                      NI_NUMERICHOST);
        const std::string_view digits = text.data();
        if (digits.find('%') != std::string_view::npos) continue;  // An address has no zone.
        address parsed = parse_address(digits);
        parsed.port = port;
        if (std::ranges::find(found, parsed) == found.end()) found.push_back(parsed);
    }
    return found;
}

int linux_host::process_id() noexcept { return ::getpid(); }

bool linux_host::process_exists(int id) noexcept { return ::kill(id, 0) == 0 || errno != ESRCH; }

std::chrono::system_clock::time_point linux_host::wall_time() noexcept {
    return std::chrono::system_clock::now();
}

void linux_host::reserve_descriptors(std::size_t count) {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    if (!original_limit_) original_limit_ = limit;
    if (limit.rlim_cur < limit.rlim_max) {
        limit.rlim_cur = limit.rlim_max;
        ::setrlimit(RLIMIT_NOFILE, &limit);
    }
    // Counting those that are open takes time, so it is done only when the fit could be tight.
    if (count < limit.rlim_max / 4) return;
    std::error_code unreadable;
    const std::filesystem::directory_iterator open("/proc/self/fd", unreadable);
    const std::size_t needed = count + static_cast<std::size_t>(std::distance(open, {}));
    if (needed <= limit.rlim_max) return;
    throw error(
        errc::limit_exceeded,
        fmt::format("this needs a limit of {} open files, and the hard limit (ulimit -Hn) is {}",
                    needed, limit.rlim_max));
}

void linux_host::yield_processor() noexcept { ::sched_yield(); }

int linux_host::cpu_count() noexcept {
    cpu_set_t allowed;
    // It fails only if there are more than the set can hold.
    return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                 : CPU_SETSIZE;
}

int linux_host::machine_cpu_count() noexcept {
    return static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
}

int linux_host::open_signals(std::span<const int> numbers) {
    sigset_t set = signal_set(numbers);
    struct sigaction hang_up{};
    ::sigaction(SIGHUP, nullptr, &hang_up);
    if (hang_up.sa_handler == SIG_IGN) ::sigdelset(&set, SIGHUP);
    ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
    return checked_call("cannot watch signals",
                        [&] { return ::signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC); });
}

status linux_host::read_signal(int descriptor) noexcept {
    signalfd_siginfo about{};
    const status got = system_call([&] { return ::read(descriptor, &about, sizeof about); });
    return got.failed() ? got : status{.value = about.ssi_signo};
}

void linux_host::stop_self() noexcept {
    const signal_mask stoppable(SIG_UNBLOCK, SIGTSTP);
    ::kill(::getpid(), SIGTSTP);
}

/// The handler is for one use, so its going is the news.
std::function<bool()> linux_host::watch_for_continue() {
    struct takeover {
        takeover() noexcept {
            struct sigaction once{};
            once.sa_handler = [](int /*number*/) {};
            once.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
            ::sigaction(SIGCONT, &once, &before);
        }
        takeover(takeover&&) = delete;
        ~takeover() { ::sigaction(SIGCONT, &before, nullptr); }

        signal_mask let_in{SIG_UNBLOCK, SIGCONT};
        struct sigaction before{};
    };
    return [kept = std::make_shared<takeover>()] {
        struct sigaction present{};
        ::sigaction(SIGCONT, nullptr, &present);
        return present.sa_handler == SIG_DFL;
    };
}

std::unique_ptr<keeper> linux_host::start_keeper(loop& on, custody over,
                                                 const std::string& scratch_directory) {
    const auto add = [=, this, &on] {
        return make_keeper_client(
            on,
            {.over = over, .scratch_directory = scratch_directory, .open_files = original_limit_});
    };
    if (over == custody::groups) return add();
    return make_keeper_pool(on, add, [this](std::size_t keepers) {
        return std::cmp_less(keepers, std::min(cpu_count(), most_keepers)) &&
               is_cheap_to_fork(*this);
    });
}

}  // namespace sideband::io
