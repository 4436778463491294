// The floor: loopback TCP or, if SENDER is `memory`, a ring in shared memory, with nothing on top.
// No framing, no matching, no sleeping.
#include <array>
#include <atomic>

#include <netinet/tcp.h>
#include <sys/mman.h>

#include "harness.hpp"
#include "local_job.hpp"

namespace {

using bench::checked;

void tune(int socket) {
    constexpr int on = 1;
    // Loopback has no congestion to control, and Reno spends the least time trying.
    constexpr std::string_view reno = "reno";
    checked(setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY");
    checked(setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, reno.data(), reno.size()), "reno");
    // A window that stays in cache beats a larger one.
    constexpr int window = 448 << 10;
    checked(setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &window, sizeof window), "SO_RCVBUF");
}

int connect_ranks(const bench::listener& meeting, int rank) {
    if (rank == 0) return checked(accept(meeting.descriptor, nullptr, nullptr), "accept");
    int link = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    tune(link);
    const auto* address = reinterpret_cast<const sockaddr*>(&meeting.address);
    checked(connect(link, address, sizeof meeting.address), "connect");
    return link;
}

void send_all(int link, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        ssize_t sent = send(link, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0 || errno != EAGAIN) bytes = bytes.subspan(checked(sent, "send"));
    }
}

void receive_all(int link, std::span<std::byte> room) {
    while (!room.empty()) {
        ssize_t got = recv(link, room.data(), room.size(), MSG_DONTWAIT);
        if (got == 0) throw std::runtime_error("the other rank has gone");
        if (got > 0 || errno != EAGAIN) room = room.subspan(checked(got, "recv"));
    }
}

/// One rank's end of two rings of equal slots, each a count and then some bytes.
class memory_link {
public:
    static constexpr std::size_t line = 64;

    struct ring {
        alignas(line) std::atomic<std::size_t> emptied;
        alignas(line) std::array<std::byte, std::size_t{2} << 20U> slots;
    };

    memory_link(ring* both, int rank, std::size_t longest)
        : out_(&both[rank]),
          in_(&both[1 - rank]),
          piece_(std::min(longest, std::size_t{16} << 10U)),
          stride_((piece_ + sizeof(count) + line - 1) / line * line),
          // Lone messages are quickest in a few lines that stay in cache.
          slots_(stride_ == line ? 32 : out_->slots.size() / stride_) {}

    friend void send_all(memory_link& link, std::span<const std::byte> bytes) {
        for (std::size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
            size = std::min(bytes.size(), link.piece_);
            while (link.sent_ - link.emptied_ == link.slots_) link.emptied_ = link.out_->emptied;
            count* slot = link.slot(*link.out_, link.sent_);
            std::memcpy(static_cast<void*>(slot + 1), bytes.data(), size);
            slot->store(++link.sent_, std::memory_order_release);
        }
    }

    friend void receive_all(memory_link& link, std::span<std::byte> room) {
        for (std::size_t size = 0; !room.empty(); room = room.subspan(size)) {
            size = std::min(room.size(), link.piece_);
            const count* slot = link.slot(*link.in_, link.received_++);
            while (slot->load(std::memory_order_acquire) != link.received_) {
            }
            std::memcpy(room.data(), slot + 1, size);
            link.in_->emptied.store(link.received_, std::memory_order_release);
        }
    }

private:
    using count = std::atomic<std::size_t>;

    count* slot(ring& of, std::size_t number) const {
        return reinterpret_cast<count*>(&of.slots[number % slots_ * stride_]);
    }

    ring* out_;
    ring* in_;
    std::size_t piece_;
    std::size_t stride_;
    std::size_t slots_;
    std::size_t sent_ = 0;
    std::size_t emptied_ = 0;
    std::size_t received_ = 0;
};

void run_rank(bench::trial& trial, auto link) {
    // A window's buffers are adjacent, so one call can move them all.
    auto send_window = [&] {
        if (trial.targets.empty()) return;
        for (std::size_t slot = 0; slot < trial.plan.window; ++slot) trial.compose(slot);
        send_all(link, trial.outgoing.all());
    };
    auto receive_window = [&] {
        if (trial.sources.empty()) return;
        receive_all(link, trial.incoming.all());
        for (std::size_t slot = 0; slot < trial.plan.window; ++slot)
            trial.check(trial.sources[0], trial.incoming[slot]);
    };
    auto batch = [&] {
        if (trial.rank == 0) send_window();
        receive_window();
        if (trial.rank == 1) send_window();
    };
    auto barrier = [&] {
        std::byte token[1]{};
        if (trial.rank == 1) send_all(link, token);
        receive_all(link, token);
        if (trial.rank == 0) send_all(link, token);
    };
    trial.measure(batch, barrier);
}

int run(const bench::options& plan) {
    if (plan.ranks != 2 || plan.size == 0 || plan.pattern == bench::pattern::reversed_tags)
        throw std::invalid_argument("a bare stream has two ends, no empty messages and no tags");
    if (is_collective(plan.pattern)) throw std::invalid_argument("a stream is not a collective");
    if (plan.sender == "memory") {
        void* rings = mmap(nullptr, 2 * sizeof(memory_link::ring), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        checked(rings == MAP_FAILED ? -1 : 0, "mmap");
        return bench::fork_ranks(plan.ranks, [&](int rank) {
            bench::trial trial(plan, rank, plan.ranks);
            run_rank(trial, memory_link(static_cast<memory_link::ring*>(rings), rank,
                                        plan.size * plan.window));
        });
    }
    bench::listener meeting;
    tune(meeting.descriptor);  // The accepted socket inherits this.
    return bench::fork_ranks(plan.ranks, [&](int rank) {
        bench::trial trial(plan, rank, plan.ranks);
        run_rank(trial, connect_ranks(meeting, rank));
    });
}

}  // namespace

int main(int argc, char** argv) { return bench::run_program(argc, argv, run); }
