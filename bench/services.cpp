// Sideband's start-up exchange and registry, and what a rank costs while it does nothing.
// Takes PATTERN SIZE WINDOW WATCHES BATCHES, where the pattern is one of:
//
//   wire_up                Puts SIZE bytes, fences and reads every rank's. The driver times it.
//   put, get, notify       BATCHES calls on a segment of WINDOW entries with WATCHES watches.
//   idle_cpu, idle_memory  The worst rank's cost, while the job waits WINDOW milliseconds.
#include <ctime>
#include <fstream>

#include <sideband/sideband.hpp>

#include "harness.hpp"
#include "plain.hpp"

namespace {

namespace sb = sideband;
using bench::require;

sb::task<> wire_up(sb::node& self, std::size_t size) {
    const bench::card own(self.rank(), size);
    self.modex().put("card", own.text());
    co_await self.fence();
    for (int other = 0; other < self.size(); ++other) {
        auto value = co_await self.modex().get(self.peer(other), "card");
        bench::card(other, size).check(value.bytes().data(), value.bytes().size());
    }
}

/// Each container has a "value". The first few are also watched for a "signal", so that a put has
/// the watches to rule out, and a notification has one to find.
class registry_trial {
public:
    registry_trial(sb::node& self, std::size_t entries)
        : segment_(self.registry().segment("bench")), values_(entries) {}

    sb::task<> fill(std::size_t watches) {
        for (std::size_t next = 0; next < values_.size();) {
            sb::registry::batch puts;
            for (auto end = std::min(next + 10'000, values_.size()); next < end; ++next)
                puts.put(container(next), "value", values_[next] = ++serial_);
            co_await segment_.apply(puts);
        }
        for (std::size_t i = 0; i < watches; ++i) {
            auto signal = sb::registry::query::exactly(container(i)).keys("signal");
            auto watch = co_await segment_.watch(signal);
            watches_.push_back(std::move(watch));
        }
    }

    sb::task<> put(std::size_t calls) {
        for (std::size_t call = 0; call < calls; ++call) {
            const std::size_t i = scatter(call, values_.size());
            values_[i] = ++serial_;
            co_await segment_.put(container(i), "value", serial_);
        }
    }

    /// Reads the same entries as `put` writes, and so checks it too.
    sb::task<> get(std::size_t calls) {
        for (std::size_t call = 0; call < calls; ++call) {
            const std::size_t i = scatter(call, values_.size());
            auto found = co_await segment_.get(container(i), "value");
            require(found && found->as<std::int64_t>() == values_[i], "checking an entry");
        }
    }

    sb::task<> notify(std::size_t calls) {
        for (std::size_t call = 0; call < calls; ++call) {
            const std::size_t i = scatter(call, watches_.size());
            ++serial_;
            co_await segment_.put(container(i), "signal", serial_);
            auto event = co_await watches_[i].next();
            require(event.entry.value.as<std::int64_t>() == serial_, "checking an event");
        }
    }

private:
    static sb::registry::tokens container(std::size_t i) { return {"item", std::to_string(i)}; }

    /// Steps by a prime, so that a large store gets no help from the cache.
    static std::size_t scatter(std::size_t call, std::size_t count) {
        return call * 611'953 % count;
    }

    sb::registry::segment segment_;
    std::vector<std::int64_t> values_;
    std::vector<sb::registry::watch> watches_;
    std::int64_t serial_ = 0;
};

using registry_call = sb::task<> (registry_trial::*)(std::size_t);

sb::task<> time_registry(sb::node& self, registry_call call, std::size_t entries,
                         std::size_t watches, std::size_t calls) {
    require(entries > 0 && watches > 0, "asking for an entry and a watch");
    registry_trial trial(self, entries);
    co_await trial.fill(watches);
    const auto started = std::chrono::steady_clock::now();
    co_await (trial.*call)(calls);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started;
    co_await trial.get(calls);
    bench::print_result(calls, elapsed.count());
}

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double private_bytes() {
    std::ifstream totals("/proc/self/smaps_rollup");
    double kibibytes = 0;
    for (std::string line; std::getline(totals, line);)
        if (line.starts_with("Private_")) kibibytes += std::stod(line.substr(line.find(':') + 1));
    require(kibibytes > 0, "reading /proc/self/smaps_rollup");
    return kibibytes * 1024;
}

/// Rank 0 waits for a timer, and the others for rank 0.
sb::task<> idle(sb::node& self, std::chrono::milliseconds pause, bool of_memory) {
    co_await self.fence();
    const double before = processor_seconds();
    if (self.rank() == 0) co_await sb::sleep_for(pause);
    co_await self.barrier();
    const double share =
        (processor_seconds() - before) / std::chrono::duration<double>(pause).count();

    const sb::buffer own = sb::pack(of_memory ? private_bytes() : share);
    auto all = co_await self.allgather(own.bytes());
    double worst = 0;
    for (int rank = 0; rank < self.size(); ++rank)
        worst = std::max(worst, sb::unpack<double>(all[rank]));
    if (self.rank() == 0) bench::print_result(1, worst);
}

}  // namespace

int main(int argc, char** argv) {
    require(argc == 6, "reading PATTERN SIZE WINDOW WATCHES BATCHES");
    const std::string_view pattern = argv[1];
    const std::size_t window = bench::number(argv[3]);
    auto registry = [&](registry_call call) {
        return sb::run(time_registry, call, window, bench::number(argv[4]), bench::number(argv[5]));
    };

    if (pattern == "wire_up") return sb::run(wire_up, bench::number(argv[2]));
    if (pattern == "put") return registry(&registry_trial::put);
    if (pattern == "get") return registry(&registry_trial::get);
    if (pattern == "notify") return registry(&registry_trial::notify);
    require(pattern == "idle_cpu" || pattern == "idle_memory", "reading the pattern");
    return sb::run(idle, std::chrono::milliseconds(window), pattern == "idle_memory");
}
