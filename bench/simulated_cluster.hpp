#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include <fmt/format.h>

#include <sideband/sideband.hpp>

#include "io/simulated_host.hpp"
#include "launch/remote_daemon.hpp"

namespace bench {

namespace sb = sideband;

/// The real head, daemons and ranks on simulated hosts, named "1" and up. Only the agent and the
/// processes are pretence.
class simulated_cluster {
public:
    /// What each rank does between joining and leaving.
    using rank_body = std::function<sb::task<>(sb::node& self, sb::io::file& output)>;

    /// Each agent takes between one and two `agent_time`s to start its daemon.
    simulated_cluster(sb::io::simulation_options options, sb::duration agent_time, rank_body body)
        : simulated_cluster(sb::io::simulated_backend::make(on_one_network(std::move(options))),
                            agent_time, std::move(body)) {}

    static sb::launcher_options hosts(int count, int slots, int fan_out) {
        sb::launcher_options options{.agent = {"agent"}, .fan_out = fan_out};
        for (int i = 1; i <= count; ++i)
            options.hosts.push_back({.name = std::to_string(i), .slots = slots});
        return options;
    }

    [[nodiscard]] sb::io::loop& loop() noexcept { return loop_; }
    [[nodiscard]] const std::string& log() const noexcept { return backend_->log(); }
    [[nodiscard]] std::size_t process_count() const noexcept { return host_.process_count(); }

    /// Between the head and its children, once it has started one.
    [[nodiscard]] const sb::io::traffic_count& head_traffic() const noexcept { return *traffic_; }

    void kill_daemon(int host) { host_.kill(daemons_.at(std::to_string(host)), SIGKILL); }

private:
    simulated_cluster(std::unique_ptr<sb::io::simulated_backend> backend, sb::duration agent_time,
                      rank_body body)
        : backend_(backend.get()),
          agent_time_(agent_time),
          body_(std::move(body)),
          loop_(std::move(backend), without_spinning()),
          host_(loop_, *backend_,
                [this](int id, const sb::io::child_spec& spec, std::array<int, 3> streams) {
                    if (spec.command[0] != "agent") return be_rank(streams[1]);
                    daemons_[spec.command[1]] = id;
                    return be_agent(streams[0]);
                }) {}

    static sb::io::simulation_options on_one_network(sb::io::simulation_options options) {
        options.interfaces = {{"eth0", sb::io::parse_address("192.0.2.1")}};
        return options;
    }

    static sb::settings without_spinning() {
        sb::settings chosen;
        chosen.spin = sb::duration::zero();
        return chosen;
    }

    sb::task<int> be_agent(int input) {
        std::uint64_t chance = 0;
        backend_->randomize(std::as_writable_bytes(std::span(&chance, 1)));
        co_await sb::sleep_for(agent_time_ + (sb::duration(chance >> 1U) % agent_time_));
        // By now they are all in the pipe, so this does not block.
        sb::launch::bootstrap orders = sb::launch::read_bootstrap(*backend_, input);
        if (orders.parent.who == sb::launch::head_name)
            traffic_ = &backend_->count_traffic(orders.parent.addresses.at(0));
        auto serving = sb::launch::serve_as_daemon(loop_, std::move(orders));
        co_await serving;
        co_return 0;
    }

    sb::task<int> be_rank(int output) {
        sb::io::file out = sb::io::file::borrow(*backend_, output, sb::io::interest::write);
        const std::unique_ptr<sb::node> self = co_await sb::node::join(loop_);
        co_await body_(*self, out);
        co_await self->leave();
        co_return 0;
    }

    sb::io::simulated_backend* backend_;
    sb::duration agent_time_;
    rank_body body_;
    const sb::io::traffic_count* traffic_ = nullptr;
    std::map<std::string, int> daemons_;
    sb::io::loop loop_;
    sb::io::simulated_host host_;
};

}  // namespace bench
