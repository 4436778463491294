// Usage:  simulated_hosts [HOSTS...]
//
// What the head sends and receives to launch a job of one rank a host, fence, and end it. The
// protocol is the real one; the network, the agents and the processes are simulated, and work takes
// no time.

#include <cstdio>
#include <vector>

#include <sideband/core/text.hpp>

#include "simulated_cluster.hpp"

namespace {

namespace sb = sideband;
using namespace std::chrono_literals;

/// Every host keeps a copy of the fence's data, and here they all share one machine's memory.
constexpr int publishers = 64;
constexpr std::size_t card_size = 64;

sb::task<> wire_up(sb::node& self, sb::io::file& /*output*/) {
    const auto card_of = [](int rank) { return fmt::format("{:>{}}", rank, card_size); };
    if (self.rank() < publishers) self.modex().put("card", card_of(self.rank()));
    co_await self.fence();
    const int owner = (self.rank() + 1) % std::min(publishers, self.size());
    const sb::shared_bytes card = co_await self.modex().get(self.peer(owner), "card");
    if (card.text() != card_of(owner)) throw sb::error(sb::errc::conflict, "a card is wrong");
}

sb::task<> run_job(sb::launcher& head, int size) {
    const sb::job_spec spec(sb::program("rank").set_count(size));
    const sb::job job = co_await head.launch(spec);
    const sb::job_result outcome = co_await job.wait();
    if (!outcome.succeeded()) throw std::runtime_error(outcome.message);
    co_await head.shutdown();
}

void measure(int hosts) {
    bench::simulated_cluster world({.min_delay = 50us,
                                    .max_delay = 100us,
                                    .short_transfer_chance = 0,
                                    .socket_buffer_bytes = std::size_t{4} << 20U},
                                   100ms, wire_up);
    world.run(bench::simulated_cluster::hosts(hosts, 1, sb::launcher_options().fan_out),
              [hosts](sb::launcher& head) { return run_job(head, hosts); });
    const bench::simulated::traffic_count& seen = world.head_traffic();
    fmt::print("| {} | {} | {} | {} | {} | {} | {} | {} |\n", hosts, seen.connections,
               seen.writes_in, seen.writes_out, seen.bytes_in, seen.bytes_out, seen.rounds,
               (world.now() - sb::time_point()) / 1ms);
}

}  // namespace

int main(int count, char** arguments) try {
    std::vector<int> sizes;
    for (const std::string_view word : std::span(arguments, count).subspan(1)) {
        sizes.push_back(sb::detail::parse_number<int>(word).value_or(0));
        // Each host takes four of the 65,530 mappings that Linux allows a process.
        if (sizes.back() < 1 || sizes.back() > 16'000)
            throw std::runtime_error(fmt::format("'{}' is not a count from 1 to 16000", word));
    }
    if (sizes.empty()) sizes = {100, 1'000, 10'000};
    fmt::print(
        "| Hosts | Connections | Messages in | Messages out | Bytes in | Bytes out | Rounds | "
        "Virtual ms |\n|---|---|---|---|---|---|---|---|\n");
    for (const int each : sizes) measure(each);
    return 0;
} catch (const std::exception& failure) {
    static_cast<void>(
        std::fputs(fmt::format("simulated_hosts: {}\n", failure.what()).c_str(), stderr));
    return 1;
}
