// The calls that the manual shows, each in a few lines:  sideband run -n 2 ./tour

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;
namespace reg = sb::registry;
using namespace std::chrono_literals;

namespace {

constexpr sb::tag readings{1};
constexpr sb::tag edges{2};
constexpr sb::tag numbers{3};
constexpr sb::tag news{4};

struct sample {
    std::string label;
    std::vector<double> values;
    std::optional<sb::name> origin;
};

sb::task<> swap_samples(sb::node& self, sb::name other) {
    const sample mine{"wind", {1.5, 2.5}, self.id()};
    co_await self.send(other, readings, sb::pack(7, mine));
    const sb::message got = co_await self.recv(other, readings);
    const auto [step, theirs] = sb::unpack<int, sample>(got);
    fmt::print("step {}: {} is {} at {}\n", step, theirs.label, theirs.values[1], *theirs.origin);
}

sb::task<> swap_edges(sb::node& self, sb::name other) {
    const std::array mine{self.rank(), 10, 20};
    std::array<int, 3> theirs{};
    auto arrival = self.post_recv(other, edges, std::as_writable_bytes(std::span(theirs)));
    co_await self.send(other, edges, std::as_bytes(std::span(mine)));
    const sb::envelope got = co_await arrival;
    fmt::print("{} bytes that start with {}\n", got.size, theirs[0]);
}

sb::task<> stream_numbers(sb::node& self, sb::name other) {
    sb::inbox inbox = self.recv_persistent(other, numbers);
    for (int i = 1; i <= 1000; ++i) co_await self.enqueue(other, numbers, sb::pack(i));
    int sum = 0;
    for (int i = 1; i <= 1000; ++i) sum += sb::unpack<int>(co_await inbox.next());
    fmt::print("the numbers add up to {}\n", sum);
}

sb::task<> wait_in_vain(sb::node& self, sb::name other) {
    const auto got = co_await sb::as_result(sb::with_timeout(self.recv(other, news), 10ms));
    if (got) {
        fmt::print("news: {}\n", got->text());
    } else if (got.code() == sb::errc::timed_out) {
        fmt::print("no news\n");
    } else {
        got.throw_if_failed();
    }
}

sb::task<> share_entries(sb::node& self, sb::name other) {
    const reg::segment shared = self.registry().job_segment();
    co_await shared.put(reg::tokens("solver", to_string(self.id())), "port", 4000 + self.rank());
    const reg::value port =
        co_await shared.wait_for(reg::tokens("solver", to_string(other)), "port");
    fmt::print("{} is on port {}\n", other, port.as<int>());

    reg::batch claim;
    claim.put_if_absent("tasks", "17", self.rank()).add("counts", "claimed", 1);
    const auto claimed = co_await sb::as_result(shared.apply(claim));
    if (claimed.code() == sb::errc::conflict) {
        fmt::print("task 17 is taken\n");
    } else {
        claimed.throw_if_failed();
    }
}

/// The command reads every job's output, and so shows these lines as well.
sb::task<> read_output(sb::launcher& launcher) {
    const sb::job job = co_await launcher.create(sb::program("echo", "hello").set_count(2));
    auto chunks = co_await launcher.iof().subscribe(job.all(), sb::iof::stream::out);
    co_await job.start();
    for (;;) {
        const auto chunk = co_await chunks.next();
        if (!chunk) break;
        if (!chunk->is_end()) fmt::print("{} wrote {}", chunk->source(), chunk->text());
    }
}

sb::task<> tour(sb::node& self) {
    if (self.size() != 2) throw sb::error(sb::errc::invalid_argument, "the tour is for two ranks");
    const sb::name other = self.peer(1 - self.rank());
    co_await swap_samples(self, other);
    co_await sb::when_all(swap_edges(self, other), stream_numbers(self, other));
    co_await wait_in_vain(self, other);
    co_await share_entries(self, other);
    if (self.rank() == 0) co_await read_output(self.launcher());
}

}  // namespace

int main() {
    sb::settings chosen;
    chosen.receive_budget = std::size_t{1} << 30;
    chosen.set("handshake_timeout", "30s");
    return sb::run(chosen, tour);
}
