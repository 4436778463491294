#include "block_queue.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/mman.h>

namespace sideband::io {
namespace {

constexpr std::size_t sector_size = 4096;

constexpr std::size_t whole_sectors(std::size_t size) noexcept {
    return (size + sector_size - 1) / sector_size * sector_size;
}

bool set_direct(int file, bool is_so) noexcept {
    return ::fcntl(file, F_SETFL, is_so ? O_DIRECT : 0) == 0;
}

}  // namespace

void block_queue::unmapper::operator()(std::byte* start) const noexcept { ::munmap(start, size); }

block_queue::block_queue(int file, interest direction, std::uint64_t size, bool may_use_ring,
                         std::string attempt)
    : file_(file), direction_(direction), size_(size), attempt_(std::move(attempt)) {
    const std::size_t room =
        whole_sectors(std::clamp<std::uint64_t>(size, 1, buffers() * block_size));
    void* const start =
        ::mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw system_failure(errno, attempt_);
    memory_ = {static_cast<std::byte*>(start), unmapper{room}};
    if (count() > 1) {
        ::madvise(start, room, MADV_HUGEPAGE);
        is_direct_ = set_direct(file, true);
    }
    has_ring_ = may_use_ring && ::io_uring_queue_init(depth, &ring_, 0) == 0;
}

block_queue::~block_queue() {
    for (io_uring_cqe* event = nullptr; in_flight_ != 0; --in_flight_) {
        if (::io_uring_wait_cqe(&ring_, &event) == 0) ::io_uring_cqe_seen(&ring_, event);
    }
    if (has_ring_) ::io_uring_queue_exit(&ring_);
}

writable_bytes block_queue::settle(std::uint64_t block) {
    while (transfers_[block % depth].is_running) take_completion();
    return memory_of(block);
}

void block_queue::start(std::uint64_t block) {
    transfer& next = transfers_[block % depth] = {.block = block, .is_running = true};
    has_ring_ ? submit(next) : move_now(next);
}

writable_bytes block_queue::memory_of(std::uint64_t block) const noexcept {
    return {memory_.get() + (block % buffers() * block_size),
            std::min<std::uint64_t>(block_size, size_ - (block * block_size))};
}

writable_bytes block_queue::rest_of(const transfer& next) const noexcept {
    const writable_bytes all = memory_of(next.block);
    const std::size_t end = is_direct_ ? whole_sectors(all.size()) : all.size();
    return {all.data() + next.done, end - next.done};
}

void block_queue::move_now(transfer& next) {
    while (next.is_running) {
        const writable_bytes rest = rest_of(next);
        const auto at = static_cast<off_t>((next.block * block_size) + next.done);
        const ssize_t moved = direction_ == interest::read
                                  ? ::pread(file_, rest.data(), rest.size(), at)
                                  : ::pwrite(file_, rest.data(), rest.size(), at);
        record(next, moved < 0 ? -errno : moved, is_direct_);
    }
}

void block_queue::submit(transfer& next) {
    const writable_bytes rest = rest_of(next);
    io_uring_sqe* const request = ::io_uring_get_sqe(&ring_);
    ::io_uring_prep_rw(direction_ == interest::read ? IORING_OP_READ : IORING_OP_WRITE, request,
                       file_, rest.data(), static_cast<unsigned>(rest.size()),
                       (next.block * block_size) + next.done);
    ::io_uring_sqe_set_data64(request, (next.block % depth * 2) + (is_direct_ ? 1 : 0));
    const int outcome = ::io_uring_submit(&ring_);
    if (outcome < 0) throw system_failure(-outcome, attempt_);
    ++in_flight_;
}

void block_queue::take_completion() {
    io_uring_cqe* event = nullptr;
    const int waited = ::io_uring_wait_cqe(&ring_, &event);
    if (waited == -EINTR) return;
    if (waited < 0) throw system_failure(-waited, attempt_);
    transfer& ended = transfers_[event->user_data / 2];
    const bool was_direct = event->user_data % 2 != 0;
    const int moved = event->res;
    ::io_uring_cqe_seen(&ring_, event);
    --in_flight_;
    // We cancel nothing, so the kernel could not start a thread for it, as under `ulimit -u`.
    if (moved == -ECANCELED) return move_now(ended);
    record(ended, moved, was_direct);
    if (ended.is_running) submit(ended);
}

void block_queue::record(transfer& ended, std::int64_t moved, bool was_direct) {
    if (moved == -EINVAL && was_direct) {
        // The file system wants another alignment, or a short transfer has spoilt ours.
        is_direct_ = false;
        set_direct(file_, false);
    } else if (moved > 0) {
        ended.done += moved;
    } else if (moved != -EINTR && moved != -EAGAIN) {
        throw system_failure(moved == 0 ? EIO : static_cast<int>(-moved), attempt_);
    }
    ended.is_running = ended.done < memory_of(ended.block).size();
}

}  // namespace sideband::io
