#pragma once

#include <csignal>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include <fmt/format.h>

#include <sideband/sideband.hpp>

#include "io/simulated/process.hpp"
#include "launch/remote_daemon.hpp"

namespace bench {

namespace sb = sideband;
namespace simulated = sb::io::simulated;

/// The real head, daemons and ranks on simulated hosts, named "1" and up. Only the agent and the
/// processes are pretence.
class simulated_cluster {
public:
    /// What each rank does between joining and leaving.
    using rank_body = std::function<sb::task<>(sb::node& self, sb::io::file& output)>;

    /// Each agent takes between one and two `agent_time`s to start its daemon.
    simulated_cluster(sb::io::simulation_options options, sb::duration agent_time, rank_body body)
        : agent_time_(agent_time),
          body_(std::move(body)),
          world_(std::move(options), [this](simulated::process& self) {
              sb::io::loop loop(self.make_backend());
              const bool is_agent = self.spec().command[0] == simulated::remote_shell;
              loop.run(is_agent ? be_daemon(self, loop) : be_rank(self, loop));
              return 0;
          }) {}

    static sb::launcher_options hosts(int count, int slots, int fan_out) {
        sb::launcher_options options{.agent = {std::string(simulated::remote_shell)},
                                     .fan_out = fan_out};
        for (int i = 1; i <= count; ++i)
            options.hosts.push_back({.name = std::to_string(i), .slots = slots});
        return options;
    }

    /// Runs `act` in a head on host 0, and throws what it threw.
    void run(const sb::launcher_options& options,
             const std::function<sb::task<>(sb::launcher& head)>& act) {
        std::exception_ptr failure;
        const auto be_head = [&](simulated::process& self) {
            try {
                sb::io::loop loop(self.make_backend());
                sb::launcher head(loop, options);
                loop.run(act(head));
            } catch (const std::exception&) {
                failure = std::current_exception();
            }
            return 0;
        };
        const int head = world_.start(0, be_head, {.environment = {"SIDEBAND_SPIN=0"}}).id();
        while (world_.find(head) != nullptr && world_.step()) {
        }
        const bool is_stuck = world_.find(head) != nullptr;
        world_.kill_all();
        if (is_stuck) throw sb::error(sb::errc::deadlock, "the head waits, and nothing else runs");
        if (failure) std::rethrow_exception(failure);
    }

    [[nodiscard]] sb::time_point now() const noexcept { return world_.time.now(); }
    [[nodiscard]] const std::string& log() const noexcept { return world_.log; }

    /// Beside the head, which is the caller.
    [[nodiscard]] std::size_t process_count() const noexcept {
        return world_.processes().size() - 1;
    }

    /// Between the head and its children, once it has started one.
    [[nodiscard]] const simulated::traffic_count& head_traffic() const noexcept {
        return *traffic_;
    }

    void kill_daemon(int host) {
        if (simulated::process* daemon = world_.find(daemons_.at(host))) daemon->signal(SIGKILL);
    }

private:
    sb::task<> be_daemon(simulated::process& self, sb::io::loop& loop) {
        daemons_[self.host()] = self.id();
        co_await sb::sleep_for(agent_time_ + world_.random.up_to(agent_time_));
        sb::launch::bootstrap orders = sb::launch::read_bootstrap(loop.backend(), self.stream(0));
        if (orders.parent.who == sb::launch::head_name)
            traffic_ = &world_.network.count_traffic(orders.parent.addresses.at(0));
        auto serving = sb::launch::serve_as_daemon(loop, std::move(orders));
        co_await serving;
    }

    sb::task<> be_rank(simulated::process& own, sb::io::loop& loop) {
        auto out = sb::io::file::borrow(loop.backend(), own.stream(1), sb::io::interest::write);
        const std::unique_ptr<sb::node> self = co_await sb::node::join(loop);
        co_await body_(*self, out);
        co_await self->leave();
    }

    sb::duration agent_time_;
    rank_body body_;
    const simulated::traffic_count* traffic_ = nullptr;
    std::map<int, int> daemons_;
    simulated::world world_;
};

}  // namespace bench
