#include <cstdint>

#include <liburing.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linux_calls.hpp"
#include "waiter.hpp"

namespace sideband::io {
namespace {

// Small, because all of a user's rings share one locked-memory limit. The kernel holds on to
// completions that do not fit.
constexpr unsigned ring_entries = 64;

constexpr backend::token unreported = 0;

// From Linux 5.11. Some sandboxes offer rings without them.
constexpr unsigned needed_features = IORING_FEAT_NODROP | IORING_FEAT_EXT_ARG;

// From Linux 6.15, and newer than the oldest liburing that we build with.
constexpr unsigned feature_no_iowait = 1U << 17U;
constexpr unsigned enter_no_iowait = 1U << 7U;

class uring_waiter final : public waiter {
public:
    uring_waiter() {
        // With these, from Linux 6.1, completions wait for us instead of interrupting the rank's
        // computation.
        constexpr unsigned quiet =
            IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG;
        int outcome = ::io_uring_queue_init(ring_entries, &ring_, quiet);
        if (outcome == -EINVAL) outcome = ::io_uring_queue_init(ring_entries, &ring_, 0);
        if (outcome == 0 && (ring_.features & needed_features) != needed_features) {
            ::io_uring_queue_exit(&ring_);
            outcome = -EOPNOTSUPP;
        }
        if (outcome < 0) throw system_failure(-outcome, "cannot set up io_uring");
        ::io_uring_ring_dontfork(&ring_);
    }

    ~uring_waiter() override { ::io_uring_queue_exit(&ring_); }

    [[nodiscard]] std::string_view name() const noexcept override { return "io_uring"; }

    void arm(token id, int descriptor, interest wanted) override {
        io_uring_sqe* request = next_request();
        ::io_uring_prep_poll_add(request, descriptor, wanted == interest::read ? POLLIN : POLLOUT);
        ::io_uring_sqe_set_data64(request, id);
    }

    void disarm(token id, int /*descriptor*/) noexcept override {
        io_uring_sqe* request = next_request();
        ::io_uring_prep_poll_remove(request, id);
        ::io_uring_sqe_set_data64(request, unreported);
    }

    std::size_t wait(duration limit, std::span<token> ready) override {
        submit();
        const std::size_t count = reap(ready);
        if (count != 0 || limit == duration::zero()) return count;
        block_for(limit);
        return reap(ready);
    }

    /// A poll holds its file open until its removal has reached the kernel.
    void release_files() noexcept override { submit(); }

private:
    io_uring_sqe* next_request() noexcept {
        while (::io_uring_sq_space_left(&ring_) == 0) submit();
        return ::io_uring_get_sqe(&ring_);
    }

    void submit() noexcept {
        if (::io_uring_sq_ready(&ring_) != 0) ::io_uring_submit_and_get_events(&ring_);
    }

    /// Enters the kernel only if the ring's flags say that it holds completions.
    std::size_t reap(std::span<token> ready) noexcept {
        std::size_t count = 0;
        io_uring_cqe* event = nullptr;
        while (count < ready.size() && ::io_uring_peek_batch_cqe(&ring_, &event, 1) == 1) {
            if (event->user_data != unreported) ready[count++] = event->user_data;
            ::io_uring_cq_advance(&ring_, 1);
        }
        return count;
    }

    void block_for(duration limit) const {
        const auto timeout = to_timespec<__kernel_timespec>(limit);
        io_uring_getevents_arg extra{};
        if (limit != duration::max()) extra.ts = reinterpret_cast<std::uintptr_t>(&timeout);
        unsigned flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
        // Otherwise an idle rank shows as a core stuck waiting for a disk.
        if ((ring_.features & feature_no_iowait) != 0) flags |= enter_no_iowait;
        const auto outcome =
            ::syscall(SYS_io_uring_enter, ring_.ring_fd, 0, 1, flags, &extra, sizeof extra);
        if (outcome < 0 && errno != ETIME && errno != EINTR && errno != EBUSY) {
            throw system_failure(errno, "cannot wait on io_uring");
        }
    }

    io_uring ring_{};
};

}  // namespace

std::unique_ptr<waiter> make_uring_waiter() { return std::make_unique<uring_waiter>(); }

}  // namespace sideband::io
