// Service discovery: each rank but the first offers a service, and rank 0 finds them as they come.
//
//     sideband run -n 4 ./discovery

#include <string>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;
namespace reg = sb::registry;

namespace {

constexpr sb::tag question{1};
constexpr sb::tag answer{2};

sb::task<> offer(sb::node& self, reg::segment services) {
    const reg::tokens container("multiplier", std::to_string(self.rank()));
    co_await services.put(container, "factor", 10 * self.rank());
    const sb::message asked = co_await self.recv(sb::any_peer, question);
    co_await self.send(asked.source(), answer, sb::pack(10 * self.rank() * sb::unpack<int>(asked)));
    co_await services.erase(reg::query::exactly(container));
}

sb::task<> find(sb::node& self, reg::segment services) {
    // Those that came before the watch are told of first, so none is missed.
    reg::watch news =
        co_await services.watch(reg::query::all_of("multiplier"), reg::from::existing);
    for (int withdrawn = 0; withdrawn < self.size() - 1;) {
        const reg::event change = co_await news.next();
        if (change.what == reg::event::kind::erased) {
            ++withdrawn;
            continue;
        }
        const sb::name provider = change.entry.owner;
        co_await self.send(provider, question, sb::pack(7));
        const sb::message reply = co_await self.recv(provider, answer);
        fmt::print("rank {}: 7 x {} = {}\n", provider.rank, change.entry.value.as<int>(),
                   sb::unpack<int>(reply));
    }
}

sb::task<> discovery(sb::node& self) {
    const reg::segment services = self.registry().job_segment();
    return self.rank() == 0 ? find(self, services) : offer(self, services);
}

}  // namespace

int main() { return sb::run(discovery); }
