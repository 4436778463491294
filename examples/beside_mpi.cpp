// A side channel of an MPI program: rank 0 asks the others what they are doing, and they answer
// although they are blocked in MPI.  mpirun -n 4 ./beside_mpi
#include <atomic>
#include <chrono>
#include <string_view>
#include <thread>

#include <fmt/core.h>
#include <mpi.h>

#include <sideband/threaded_node.hpp>

namespace sb = sideband;
using namespace std::chrono_literals;

namespace {

constexpr sb::tag question{1};
constexpr sb::tag answer{2};
constexpr auto in_barrier = "waits in MPI_Barrier";

/// The ranks find each other through MPI, so nothing need be set in their environment.
sb::rendezvous through(MPI_Comm ranks) {
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &size);
    return {rank, size, [ranks](sb::bytes_view mine, sb::writable_bytes all) {
                const auto count = static_cast<int>(mine.size());
                MPI_Allgather(mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, ranks);
            }};
}

/// Until this node leaves, or rank 0's has.
void answer_questions(sb::threaded_node& self, const std::atomic<const char*>& activity) {
    try {
        for (;;) self.send(self.recv(self.peer(0), question).source(), answer, activity.load());
    } catch (const sb::error& end) {
        if (end.code() != sb::errc::closed && end.code() != sb::errc::peer_lost) throw;
    }
}

void await_the_others(sb::threaded_node& self) {
    for (int rank = 1; rank < self.size();) {
        self.send(self.peer(rank), question, "");
        const sb::message got = self.recv(self.peer(rank), answer, 1min);
        if (got.text() == in_barrier) fmt::print("rank {} {}\n", rank++, got.text());
    }
}

}  // namespace

int main(int count, char** words) {
    // Only this thread calls MPI, the function of the rendezvous included.
    int provided = 0;
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
    sb::threaded_node self(through(MPI_COMM_WORLD));

    std::atomic<const char*> activity = "computes";
    std::thread answering(answer_questions, std::ref(self), std::cref(activity));
    if (self.rank() == 0) await_the_others(self);
    activity = in_barrier;
    MPI_Barrier(MPI_COMM_WORLD);

    self.leave();
    answering.join();
    MPI_Finalize();
}
