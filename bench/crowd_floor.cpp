// The floor for more ranks than cores: what it costs merely to give each process its turn. A
// barrier is a shared count and sched_yield, and a token goes from pipe to pipe.
#include <array>
#include <atomic>
#include <climits>
#include <functional>

#include <sys/mman.h>
#include <sys/resource.h>

#include "harness.hpp"
#include "local_job.hpp"

namespace {

using bench::checked;

using count = std::atomic<std::size_t>;

struct channel {
    channel() { checked(pipe(ends.data()), "pipe"); }

    void put(std::span<const std::byte> bytes) const {
        checked(write(ends[1], bytes.data(), bytes.size()), "write");
    }
    std::span<const std::byte> take(std::span<std::byte> room) const {
        return room.first(checked(read(ends[0], room.data(), room.size()), "read"));
    }

    std::array<int, 2> ends{};
};

void run_rank(bench::trial& trial, count& arrivals, std::span<const channel> inboxes) {
    auto barrier = [&, due = std::size_t{0}]() mutable {
        due += trial.plan.ranks;
        for (++arrivals; arrivals < due;) sched_yield();
    };
    auto lap = [&] {
        const channel& next = inboxes[trial.targets[0]];
        if (trial.rank == 0) next.put(trial.compose(0));
        trial.check(trial.sources[0], inboxes[trial.rank].take(trial.incoming[0]));
        if (trial.rank != 0) next.put(trial.compose(0));
    };
    if (inboxes.empty()) return trial.measure(std::ref(barrier), std::ref(barrier));
    trial.measure(lap, std::ref(barrier));
}

int run(const bench::options& plan) {
    const bool is_ring = plan.pattern == bench::pattern::token_ring;
    if (is_ring ? plan.size == 0 || plan.size > PIPE_BUF : plan.pattern != bench::pattern::barrier)
        throw std::invalid_argument("it takes a barrier, or a token that fits one write to a pipe");
    rlimit files{};
    checked(getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
    files.rlim_cur = files.rlim_max;
    checked(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");

    void* shared =
        mmap(nullptr, sizeof(count), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    checked(shared == MAP_FAILED ? -1 : 0, "mmap");
    const std::vector<channel> inboxes(is_ring ? plan.ranks : 0);
    return bench::fork_ranks(plan.ranks, [&](int rank) {
        bench::trial trial(plan, rank, plan.ranks);
        run_rank(trial, *static_cast<count*>(shared), inboxes);
    });
}

}  // namespace

int main(int argc, char** argv) { return bench::run_program(argc, argv, run); }
