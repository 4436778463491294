#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <cstdint>
#include <vector>

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "linux_calls.hpp"
#include "waiter.hpp"

namespace sideband::io {
namespace {

/// Registrations are one-shot, and never removed. One that nobody wants any more fires at most
/// once, and goes when its file is closed.
class epoll_waiter final : public waiter {
public:
    epoll_waiter()
        : set_(checked_call("cannot set up epoll", [] { return ::epoll_create1(EPOLL_CLOEXEC); })) {
    }

    [[nodiscard]] std::string_view name() const noexcept override { return "epoll"; }
    [[nodiscard]] int pollable_descriptor() const noexcept override { return set_.get(); }

    void arm(token id, int descriptor, interest wanted) override {
        if (descriptor < 0) return due_.push_back(id);
        if (descriptor >= std::ssize(waits_)) waits_.resize(descriptor + 1);
        waits_[descriptor].push_back({id, wanted == interest::read ? EPOLLIN : EPOLLOUT});
        enrol(descriptor);
    }

    void disarm(token id, int descriptor) noexcept override {
        if (descriptor < 0) return;
        std::erase_if(waits_[descriptor], [id](const armed& each) { return each.id == id; });
    }

    std::size_t wait(duration limit, std::span<token> ready) override {
        std::array<epoll_event, 128> events;
        const std::size_t found = collect(due_.empty() ? limit : duration::zero(), events);
        for (const epoll_event& each : std::span(events).first(found)) {
            make_due(each.data.fd, each.events);
            if (!waits_[each.data.fd].empty()) enrol(each.data.fd);
        }
        const auto count = std::min(std::ssize(due_), std::ssize(ready));
        std::copy_n(due_.begin(), count, ready.begin());
        due_.erase(due_.begin(), due_.begin() + count);
        return count;
    }

private:
    struct armed {
        token id;
        std::uint32_t event;
    };

    void enrol(int descriptor) {
        epoll_event wanted{.events = EPOLLONESHOT, .data = {.fd = descriptor}};
        for (const armed& each : waits_[descriptor]) wanted.events |= each.event;
        const auto control = [&](int how) {
            return ::epoll_ctl(set_.get(), how, descriptor, &wanted) == 0;
        };
        // What cannot be watched, such as a regular file, may always be ready.
        if (!control(EPOLL_CTL_MOD) && !control(EPOLL_CTL_ADD)) make_due(descriptor, EPOLLERR);
    }

    void make_due(int descriptor, std::uint32_t happened) {
        std::erase_if(waits_[descriptor], [&](const armed& each) {
            const bool is_due = (happened & (each.event | EPOLLERR | EPOLLHUP)) != 0;
            if (is_due) due_.push_back(each.id);
            return is_due;
        });
    }

    std::size_t collect(duration limit, std::span<epoll_event> events) {
        const auto room = static_cast<int>(events.size());
        const bool is_endless = limit == duration::max();
        long found = -1;
        if (has_fine_timeouts_ && limit != duration::zero() && !is_endless) {
            const timespec timeout = to_timespec(limit);
            found = ::syscall(SYS_epoll_pwait2, set_.get(), events.data(), room, &timeout, nullptr,
                              std::size_t{0});
            // Sandboxes that are older than this call refuse it.
            if (found < 0 && errno != EINTR) has_fine_timeouts_ = false;
            return std::max(found, 0L);
        }
        const auto whole = std::chrono::ceil<std::chrono::milliseconds>(
            std::min<duration>(limit, std::chrono::milliseconds(INT_MAX)));
        found = ::epoll_wait(set_.get(), events.data(), room,
                             is_endless ? -1 : static_cast<int>(whole.count()));
        if (found < 0 && errno != EINTR) throw system_failure(errno, "cannot wait on epoll");
        return std::max(found, 0L);
    }

    scoped_descriptor set_;
    std::vector<std::vector<armed>> waits_;  ///< By descriptor.
    std::vector<token> due_;
    bool has_fine_timeouts_ = true;
};

}  // namespace

std::unique_ptr<waiter> make_epoll_waiter() { return std::make_unique<epoll_waiter>(); }

}  // namespace sideband::io
