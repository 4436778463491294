#include <algorithm>

#include <fcntl.h>
#include <sys/prctl.h>

#include "linux_children.hpp"
#include "linux_storage.hpp"

namespace sideband::io {
namespace {

/// In a fork, what is shared would go on changing, and what was kept from forks is missing.
bool has_own_copy(std::span<const bytes_view> needed) {
    const std::vector<mapping_line> mappings = list_mappings();
    return std::ranges::all_of(needed, [&](bytes_view bytes) {
        auto next = reinterpret_cast<std::uintptr_t>(bytes.data());
        const std::uintptr_t end = next + bytes.size();
        for (const mapping_line& each : mappings) {
            if (!each.is_shared && each.start <= next && next < each.end) next = each.end;
        }
        return next >= end;
    });
}

/// Writes one byte to `report` if it will do the work, and then the outcome.
[[noreturn]] void work_in_fork(pid_t parent, int report, std::span<const bytes_view> needed,
                               const std::function<buffer()>& work) noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    // It must hold no socket or pipe open for its parent.
    ::dup2(report, 0);
    ::closefrom(1);
    if (::getppid() == parent && has_own_copy(needed) && ::write(0, "y", 1) == 1) {
        const buffer outcome = work();
        system_call([&] { return ::write(0, outcome.data(), outcome.size()); });
    }
    ::_exit(0);
}

class forked_work final : public side_process {
public:
    forked_work(pid_t id, scoped_descriptor report) noexcept
        : process_(id), report_(std::move(report)) {}

    bool has_begun() noexcept {
        char word = 0;
        return system_call([&] { return ::read(report_.get(), &word, 1); }).value == 1;
    }

    std::string wait(const recall& stop) override {
        block_until_readable(report_.get(), stop);
        std::string outcome = read_rest(report_.get(), "cannot hear from a fork");
        process_.wait();
        return outcome;
    }

private:
    child_process process_;
    scoped_descriptor report_;
};

}  // namespace

std::unique_ptr<side_process> linux_storage::run_on_copy(std::span<const bytes_view> needed,
                                                         const std::function<buffer()>& work) {
    std::array<int, 2> ends{};
    if (::access("/proc/self/maps", R_OK) != 0 || ::pipe2(ends.data(), O_CLOEXEC) != 0)
        return nullptr;
    scoped_descriptor from_fork(ends[0]);
    const pid_t parent = ::getpid();
    const all_signals_blocked no_handlers;
    const pid_t id = ::fork();
    if (id == 0) work_in_fork(parent, ends[1], needed, work);
    ::close(ends[1]);
    if (id < 0) return nullptr;
    auto made = std::make_unique<forked_work>(id, std::move(from_fork));
    return made->has_begun() ? std::move(made) : nullptr;
}

}  // namespace sideband::io
