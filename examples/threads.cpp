// Counts primes on plain threads, which fetch their work from a thread of rank 0:
//   sideband run -n 4 ./threads
#include <chrono>
#include <future>
#include <vector>

#include <fmt/core.h>

#include <sideband/sideband.hpp>
#include <sideband/threaded_node.hpp>

namespace sb = sideband;
using namespace std::chrono_literals;

namespace {

constexpr int limit = 100'000;
constexpr int block = 1'000;
constexpr std::uint32_t workers_per_rank = 3;

// A worker's answers come on the tag that has its number.
constexpr sb::tag wants_work{workers_per_rank};

bool is_prime(int number) {
    for (int divisor = 2; divisor * divisor <= number; ++divisor) {
        if (number % divisor == 0) return false;
    }
    return number > 1;
}

/// Until the node leaves, which fails the receive.
void deal_blocks(sb::threaded_node& self) {
    try {
        for (int first = 0;; first += block) {
            const sb::message request = self.recv(self.peer(sb::any_rank), wants_work);
            self.send(request.source(), sb::tag{sb::unpack<std::uint32_t>(request)},
                      sb::pack(first));
        }
    } catch (const sb::error& end) {
        if (end.code() != sb::errc::closed && end.code() != sb::errc::peer_lost) throw;
    }
}

int count_primes(sb::threaded_node& self, std::uint32_t worker) {
    for (int found = 0;;) {
        self.send(self.peer(0), wants_work, sb::pack(worker));
        const int first = sb::unpack<int>(self.recv(self.peer(0), sb::tag{worker}, 1min));
        if (first >= limit) return found;
        for (int number = first; number < first + block; ++number)
            found += is_prime(number) ? 1 : 0;
    }
}

/// Any task can be called from a thread.
sb::task<int> add_up(sb::node& self) {
    int total = 0;
    for (int rank = 0; rank < self.size(); ++rank) {
        const sb::shared_bytes found = co_await self.modex().get(self.peer(rank), "primes");
        total += sb::unpack<int>(found);
    }
    co_return total;
}

void work(sb::threaded_node& self) {
    std::vector<std::future<int>> workers(workers_per_rank);
    for (std::uint32_t each = 0; each < workers_per_rank; ++each)
        workers[each] = std::async(std::launch::async, count_primes, std::ref(self), each);
    int found = 0;
    for (std::future<int>& each : workers) found += each.get();

    self.put("primes", sb::pack(found));
    self.fence();
    if (self.rank() == 0) fmt::print("{} primes below {}\n", self.call(add_up), limit);
}

}  // namespace

int main() {
    sb::threaded_node self;
    std::future<void> dealer;
    if (self.rank() == 0) dealer = std::async(std::launch::async, deal_blocks, std::ref(self));

    int status = 0;
    try {
        work(self);
    } catch (const sb::error& failure) {
        fmt::print(stderr, "{}\n", failure.what());
        status = 1;
    }
    self.leave();
    if (dealer.valid()) dealer.get();
    return status;
}
