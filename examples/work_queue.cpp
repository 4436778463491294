// Counts primes, with the ranks claiming blocks from an atomic counter:
//
//     sideband run -n 4 ./work_queue

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

constexpr int limit = 200'000;
constexpr int block = 1000;

bool is_prime(int number) {
    for (int divisor = 2; divisor * divisor <= number; ++divisor) {
        if (number % divisor == 0) return false;
    }
    return number > 1;
}

sb::task<> count_primes(sb::node& self) {
    const sb::registry::segment shared = self.registry().job_segment();
    int found = 0;
    for (;;) {
        const sb::registry::value claimed = co_await shared.add("queue", "next", block);
        const int end = claimed.as<int>();
        if (end > limit) break;
        for (int number = end - block; number < end; ++number) found += is_prime(number) ? 1 : 0;
    }
    co_await shared.add("results", "primes", found);
    co_await shared.pass_gate("counted", self.size());
    if (self.rank() != 0) co_return;
    const sb::registry::value total = co_await shared.wait_for("results", "primes");
    fmt::print("{} primes below {}\n", total.as<int>(), limit);
}

}  // namespace

int main() { return sb::run(count_primes); }
