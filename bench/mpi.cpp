// MPI: blocking calls for latency and collectives, windows of Isend and Irecv for the rest. By
// default an MPI call that fails ends the job, so none is checked here.
#include <mpi.h>

#include "harness.hpp"

namespace {

class contender {
public:
    explicit contender(bench::trial& trial)
        : trial_(trial),
          size_(static_cast<int>(trial.plan.size)),
          window_(static_cast<int>(trial.plan.window)),
          statuses_((trial.sources.size() + trial.targets.size()) * trial.plan.window) {
        requests_.reserve(statuses_.size());
    }

    void batch() {
        switch (trial_.plan.pattern) {
        case bench::pattern::ping_pong:
        case bench::pattern::busy_pair:
        case bench::pattern::token_ring: relay(); break;
        case bench::pattern::many_to_one:
        case bench::pattern::all_to_all: stream(); break;
        case bench::pattern::reversed_tags: reversed_tags(); break;
        case bench::pattern::barrier: MPI_Barrier(MPI_COMM_WORLD); break;
        case bench::pattern::broadcast: broadcast(); break;
        case bench::pattern::allgather: allgather(); break;
        }
    }

private:
    static constexpr int data_tag = 0;

    void relay() {
        if (trial_.targets.empty()) return;
        auto send = [&] {
            MPI_Send(trial_.compose(0).data(), size_, MPI_BYTE, trial_.targets[0], data_tag,
                     MPI_COMM_WORLD);
        };
        if (trial_.rank == 0) send();
        MPI_Recv(trial_.incoming[0].data(), size_, MPI_BYTE, trial_.sources[0], data_tag,
                 MPI_COMM_WORLD, statuses_.data());
        check(0);
        if (trial_.rank != 0) send();
    }

    void stream() {
        std::size_t posted = 0;
        for (int source : trial_.sources)
            for (int i = 0; i < window_; ++i) post_receive(source, data_tag, posted++);
        for (int slot = 0; slot < window_ && !trial_.targets.empty(); ++slot) {
            std::span<const std::byte> bytes = trial_.compose(slot);
            for (int target : trial_.targets) post_send(target, data_tag, bytes);
        }
        wait_for_all();
        for (std::size_t slot = 0; slot < posted; ++slot) check(slot);
    }

    void reversed_tags() {
        if (trial_.rank == 0) {
            for (int tag = 0; tag < window_; ++tag) post_receive(1, tag, tag);
            MPI_Send(nullptr, 0, MPI_BYTE, 1, data_tag, MPI_COMM_WORLD);
            wait_for_all();
            for (int tag = window_; tag-- > 0;) check(tag);
        } else {
            MPI_Recv(nullptr, 0, MPI_BYTE, 0, data_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int tag = window_; tag-- > 0;) post_send(0, tag, trial_.compose(tag));
            wait_for_all();
        }
    }

    void broadcast() {
        bool is_root = trial_.rank == 0;
        if (is_root) trial_.compose(0);
        std::span<std::byte> bytes = is_root ? trial_.outgoing[0] : trial_.incoming[0];
        MPI_Bcast(bytes.data(), size_, MPI_BYTE, 0, MPI_COMM_WORLD);
        if (!is_root) trial_.check(0, bytes);
    }

    void allgather() {
        MPI_Allgather(trial_.compose(0).data(), size_, MPI_BYTE, trial_.incoming.all().data(),
                      size_, MPI_BYTE, MPI_COMM_WORLD);
        for (int source : trial_.sources) trial_.check(source, trial_.incoming[source]);
    }

    void post_receive(int source, int tag, std::size_t slot) {
        MPI_Irecv(trial_.incoming[slot].data(), size_, MPI_BYTE, source, tag, MPI_COMM_WORLD,
                  &requests_.emplace_back());
    }

    void post_send(int target, int tag, std::span<const std::byte> bytes) {
        MPI_Isend(bytes.data(), size_, MPI_BYTE, target, tag, MPI_COMM_WORLD,
                  &requests_.emplace_back());
    }

    void wait_for_all() {
        MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), statuses_.data());
        requests_.clear();
    }

    /// Receives are posted first and in order, so a buffer's slot is also its status's.
    void check(std::size_t slot) {
        int size = 0;
        MPI_Get_count(&statuses_[slot], MPI_BYTE, &size);
        trial_.check(statuses_[slot].MPI_SOURCE, trial_.incoming[slot].first(size));
    }

    bench::trial& trial_;
    int size_;
    int window_;
    std::vector<MPI_Status> statuses_;
    std::vector<MPI_Request> requests_;
};

int run(const bench::options& plan) {
    int rank = 0;
    int ranks = 0;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    bench::trial trial(plan, rank, ranks);
    contender mpi(trial);
    trial.measure([&] { mpi.batch(); }, [] { MPI_Barrier(MPI_COMM_WORLD); });
    MPI_Finalize();
    return 0;
}

}  // namespace

int main(int argc, char** argv) { return bench::run_program(argc, argv, run); }
