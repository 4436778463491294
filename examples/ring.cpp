// Passes a token once round the job:  sideband run -n 4 ./ring
// clang-format off
// NOLINTBEGIN(misc-use-internal-linkage)
#include <fmt/core.h>
#include <sideband/sideband.hpp>
namespace sb = sideband;

sb::task<int> ring(sb::node& self) {
    constexpr sb::tag token{7};
    sb::name next = self.peer((self.rank() + 1) % self.size());
    if (self.rank() == 0) co_await self.send(next, token, sb::pack(1));
    sb::message got = co_await self.recv(sb::any_peer, token);
    int hops = sb::unpack<int>(got);
    if (self.rank() == 0) fmt::print("{} hops\n", hops);
    else co_await self.send(next, token, sb::pack(hops + 1));
    co_return 0;
}

int main() { return sb::run(ring); }
// NOLINTEND(misc-use-internal-linkage)
