#include "stage.hpp"

#include "cr/launched_job.hpp"
#include "launch/remote_daemon.hpp"

namespace simulation {
namespace {

using namespace std::chrono_literals;

sb::io::simulation_options choose_network(std::uint64_t seed, test::dice& dice) {
    return {.seed = ~seed,
            .max_delay = dice.among<sb::duration>({20us, 200us, 200us, 2ms}),
            .short_transfer_chance = dice.among({0.0, 0.05, 0.3}),
            .socket_buffer_bytes = dice.among<std::size_t>({2 << 10, 16 << 10, 64 << 10})};
}

std::unique_ptr<sb::launch::host_service> add_checkpoints(sb::oob::rpc& over,
                                                          const sb::launch::session& /*own*/) {
    sb::cr::serve_host_checks(over);
    return nullptr;
}

int be_daemon(simulated::process& self) {
    sb::io::loop loop(self.make_backend());
    loop.run(sb::launch::serve_as_daemon(
        loop, sb::launch::read_bootstrap(loop.backend(), self.stream(0)), add_checkpoints));
    return 0;
}

}  // namespace

stage::stage(std::uint64_t seed, tally& counts)
    : dice(seed),
      script(dice),
      world(choose_network(seed, dice),
            [this](simulated::process& self) {
                const bool is_daemon = self.spec().command.at(0) == simulated::remote_shell;
                return is_daemon ? be_daemon(self) : be_rank(*this, self);
            }),
      counts_(&counts) {
    world.weather.max_lag = dice.among<sb::duration>({1us, 20us, 20us, 300us});
    world.weather.max_disk_delay = dice.among<sb::duration>({10us, 100us, 1ms});
}

void stage::narrate(std::string_view what) {
    world.log +=
        fmt::format("{:>12} {}\n", sb::format_duration(world.time.now().time_since_epoch()), what);
}

}  // namespace simulation
