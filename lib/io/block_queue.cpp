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

block_queue::block_queue(int file, interest direction, std::uint64_t size, std::string attempt)
    : file_(file), direction_(direction), size_(size), attempt_(std::move(attempt)) {
    const std::size_t room = whole_sectors(std::clamp<std::uint64_t>(size, 1, depth * block_size));
    void* const start =
        ::mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw system_failure(errno, attempt_);
    memory_ = {static_cast<std::byte*>(start), unmapper{room}};
    if (count() > 1) {
        ::madvise(start, room, MADV_HUGEPAGE);
        is_direct_ = set_direct(file, true);
    }
    const int outcome = ::io_uring_queue_init(depth, &ring_, 0);
    if (outcome < 0) throw system_failure(-outcome, attempt_ + ": cannot set up io_uring");
}

block_queue::~block_queue() {
    for (io_uring_cqe* event = nullptr; in_flight_ != 0; --in_flight_) {
        if (::io_uring_wait_cqe(&ring_, &event) == 0) ::io_uring_cqe_seen(&ring_, event);
    }
    ::io_uring_queue_exit(&ring_);
}

writable_bytes block_queue::settle(std::uint64_t block) {
    while (transfers_[block % depth].is_running) take_completion();
    return memory_of(block);
}

void block_queue::start(std::uint64_t block) {
    submit(transfers_[block % depth] = {.block = block, .is_running = true});
}

writable_bytes block_queue::memory_of(std::uint64_t block) const noexcept {
    return {memory_.get() + (block % depth * block_size),
            std::min<std::uint64_t>(block_size, size_ - (block * block_size))};
}

void block_queue::submit(transfer& next) {
    const writable_bytes rest = memory_of(next.block).subspan(next.done);
    const std::size_t length =
        is_direct_ ? whole_sectors(next.done + rest.size()) - next.done : rest.size();
    io_uring_sqe* const request = ::io_uring_get_sqe(&ring_);
    ::io_uring_prep_rw(direction_ == interest::read ? IORING_OP_READ : IORING_OP_WRITE, request,
                       file_, rest.data(), static_cast<unsigned>(length),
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

    if (moved == -EINVAL && was_direct) {
        // The file system wants another alignment, or a short transfer has spoilt ours.
        is_direct_ = false;
        set_direct(file_, false);
    } else if (moved > 0) {
        ended.done += moved;
    } else if (moved != -EINTR && moved != -EAGAIN) {
        throw system_failure(moved == 0 ? EIO : -moved, attempt_);
    }
    ended.is_running = ended.done < memory_of(ended.block).size();
    if (ended.is_running) submit(ended);
}

}  // namespace sideband::io
