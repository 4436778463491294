#include "halted_threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

#include "linux_children.hpp"

namespace sideband::io {

struct halted_thread {
    enum class stage : std::uint8_t {
        running,
        asked,
        offered,  ///< It is in the handler, and leaves unless it is held within `patience`.
        held,
        released,
    };

    bool advance(stage from, stage to) noexcept { return at.compare_exchange_strong(from, to); }

    pid_t id = 0;
    std::atomic<stage> at = stage::running;
    duration patience{};

    // What the kernel knows of it, apart from what a return from the handler puts back.
    void* thread_pointer = nullptr;
    pid_t* cleared_at_exit = nullptr;
    void* robust_list = nullptr;
    std::size_t robust_list_size = 0;
    std::array<char, 16> title{};

    ucontext_t in_handler{};
    alignas(64) std::array<std::byte, std::size_t{32} << 10U> first_stack;
};

namespace {

using stage = halted_thread::stage;

constexpr duration time_to_halt = std::chrono::seconds(3);

/// It polls, which is safe in a signal handler and means the same in a fork.
template <class Condition>
bool poll_until(Condition is_met, duration limit = duration::max()) noexcept {
    const time_point until = later_by(std::chrono::steady_clock::now(), limit);
    const timespec pause = to_timespec(std::chrono::microseconds(100));
    while (!is_met() && std::chrono::steady_clock::now() < until) ::nanosleep(&pause, nullptr);
    return is_met();
}

[[gnu::noinline]] void stand_still(halted_thread& self) noexcept {
    if (self.advance(stage::asked, stage::offered)) {
        poll_until([&] { return self.at != stage::offered; }, self.patience);
        if (self.advance(stage::offered, stage::running)) return;
    }
    poll_until([&] { return self.at != stage::held; });
    self.at = stage::running;
}

void on_halt_signal(int /*number*/, siginfo_t* about, void* context) noexcept {
    if (about->si_code != SI_QUEUE || about->si_pid != ::getpid())
        return borrowed_signal::pass_on(about, context);
    const all_signals_blocked no_other_handler;
    const int interrupted_errno = errno;
    halted_thread& self = *static_cast<halted_thread*>(about->si_value.sival_ptr);
    self.thread_pointer = __builtin_thread_pointer();
    ::prctl(PR_GET_TID_ADDRESS, &self.cleared_at_exit);
    ::prctl(PR_GET_NAME, self.title.data());
    ::syscall(SYS_get_robust_list, 0, &self.robust_list, &self.robust_list_size);
    ::getcontext(&self.in_handler);
    stand_still(self);
    errno = interrupted_errno;
}

int come_back_to_life(void* record) noexcept {
    halted_thread& self = *static_cast<halted_thread*>(record);
    ::prctl(PR_SET_NAME, self.title.data());
    ::syscall(SYS_set_robust_list, self.robust_list, self.robust_list_size);
#ifdef RSEQ_SIG
    if (__rseq_size != 0) {
        ::syscall(SYS_rseq, static_cast<std::byte*>(self.thread_pointer) + __rseq_offset,
                  std::max(__rseq_size, 32U), 0, RSEQ_SIG);
    }
#endif
    return ::setcontext(&self.in_handler);
}

/// Gives true once it is in the handler or has ended, and false if it does neither in time.
bool ask_to_halt(halted_thread& thread) noexcept {
    siginfo_t order{};
    order.si_code = SI_QUEUE;
    order.si_pid = ::getpid();
    order.si_value.sival_ptr = &thread;
    thread.at = stage::asked;
    ::syscall(SYS_rt_tgsigqueueinfo, ::getpid(), thread.id, borrowed_signal::number, &order);
    const auto has_ended = [&] { return ::tgkill(::getpid(), thread.id, 0) != 0; };
    return poll_until([&] { return thread.at != stage::asked || has_ended(); }, time_to_halt);
}

/// Empty if it has ended.
std::string title_of(pid_t thread) {
    try {
        const std::string line = read_whole(fmt::format("/proc/self/task/{}/comm", thread));
        return line.substr(0, line.find('\n'));
    } catch (const error&) {
        return {};
    }
}

error refusal_of(pid_t thread, std::string_view reason) {
    return {errc::not_supported, fmt::format("cannot make an image: thread {} ({}) {}", thread,
                                             title_of(thread), reason)};
}

bool make_next_id(pid_t wanted) {
    const scoped_descriptor last(::open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC));
    const std::string digits = std::to_string(wanted - 1);
    return ::write(last.get(), digits.data(), digits.size()) > 0;
}

}  // namespace

halted_threads::halted_threads() {
    try {
        // One may start another before it halts.
        while (halt_those_running()) {
        }
    } catch (...) {
        let_go();
        throw;
    }
}

halted_threads::~halted_threads() { let_go(); }

/// Says whether there were any.
bool halted_threads::halt_those_running() {
    bool has_found = false;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
        const pid_t id = std::stoi(entry.path().filename());
        const bool is_halted =
            std::ranges::any_of(threads_, [&](const auto& each) { return each->id == id; });
        // The kernel's own workers linger after their ring has closed.
        if (id == ::gettid() || is_halted || title_of(id).starts_with("iou-")) continue;
        halt(id);
        has_found = true;
    }
    return has_found;
}

void halted_threads::halt(pid_t id) {
    if (!signal_) signal_.emplace(on_halt_signal);
    halted_thread& thread = *threads_.emplace_back(std::make_unique<halted_thread>());
    thread.id = id;
    for (int tries = 1; tries <= 100; ++tries) {
        thread.patience = std::chrono::milliseconds(tries);
        const bool has_answered = ask_to_halt(thread);
        if (!has_answered) {
            // Its handler may be just beginning, so its record must stay.
            [[maybe_unused]] const halted_thread* const abandoned = threads_.back().release();
            threads_.pop_back();
            throw refusal_of(id, "does not take signal 33, by which it is halted");
        }
        if (thread.at == stage::asked) return threads_.pop_back();
        // This takes each of the allocator's locks. If the thread has one, its offer lapses first.
        ::mallinfo2();
        if (thread.advance(stage::offered, stage::held)) return;
    }
    throw refusal_of(id, "is always inside the allocator");
}

void halted_threads::let_go() noexcept {
    for (const auto& each : threads_) each->advance(stage::held, stage::released);
    for (const auto& each : threads_) poll_until([&] { return each->at == stage::running; });
}

void halted_threads::revive() noexcept {
    constexpr int as_a_thread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                                CLONE_SYSVSEM | CLONE_SETTLS | CLONE_CHILD_CLEARTID;
    for (const auto& each : threads_) {
        if (make_next_id(each->id) &&
            ::clone(come_back_to_life, std::to_address(each->first_stack.end()), as_a_thread,
                    each.get(), nullptr, each->thread_pointer, each->cleared_at_exit) == each->id)
            continue;
        const std::string complaint =
            fmt::format("sideband: cannot restart: thread {} cannot be made again\n", each->id);
        system_call([&] { return ::write(STDERR_FILENO, complaint.data(), complaint.size()); });
        ::_exit(1);
    }
    // The next twin's id must be above theirs, as this one's was.
    if (!threads_.empty()) make_next_id(::getpid() + 1);
}

}  // namespace sideband::io
