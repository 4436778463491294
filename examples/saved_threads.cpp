// Plain threads whose state is checkpointed. Each adds up the numbers below STEPS:
//
//     sideband run --checkpoint-dir snapshots --checkpoint-every 1s --resume ./saved_threads STEPS

#include <array>
#include <cstdint>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include <sideband/threaded_node.hpp>

namespace sb = sideband;

namespace {

struct part {
    std::uint64_t step = 0;
    std::uint64_t sum = 0;
};

void advance(sb::registered_thread handle, part& own, std::uint64_t steps) {
    for (; own.step < steps; ++own.step) {
        handle.quiesce_point();
        own.sum += own.step;
    }
}

void add_up(std::uint64_t steps) {
    std::array<part, 2> parts;
    sb::threaded_node self;
    self.protect("parts", parts);
    const sb::cr::start how = self.resume_point();
    sb::registered_thread first = self.register_thread();
    sb::registered_thread second = self.register_thread();
    std::jthread helper(advance, std::move(second), std::ref(parts[1]), steps);
    advance(std::move(first), parts[0], steps);
    helper.join();

    if (how == sb::cr::start::restarted) fmt::print(stderr, "went on from a snapshot\n");
    for (const part& each : parts) fmt::print("{} steps add up to {}\n", each.step, each.sum);
    self.leave();
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 2) throw std::invalid_argument("usage: saved_threads STEPS");
    add_up(std::stoull(argv[1]));
} catch (const sb::cr::already_finished&) {
    return 0;
} catch (const std::exception& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    return 1;
}
