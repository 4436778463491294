#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/io/keeper.hpp>

#include "bootstrap.hpp"

namespace sideband::launch {

/// The `tree_rules::default_agent` for a launcher that has these variables.
std::size_t choose_agent(std::span<const std::string> environment);

/// The processes, such as ssh, through which one daemon starts others. They are known by those
/// daemons' numbers. Until it is disowned, none outlives this process.
class agents {
public:
    explicit agents(io::loop& loop) noexcept : loop_(&loop), tasks_(loop) {}

    /// Until the agent has ended. Gives how, as in "exited with status 255", with its last words.
    task<std::string> run(host_entry host, bootstrap orders);

    /// Its daemon now looks after itself, and must be able to survive us.
    void disown(int daemon);

    /// SIGTERM, which lets a daemon clear up, and soon SIGKILL.
    void end(int daemon);

    /// A colon and the last that it has printed, if it has.
    [[nodiscard]] std::string last_words(int daemon) const;

    [[nodiscard]] bool is_running(int daemon) const noexcept { return running_.contains(daemon); }

private:
    struct process {
        std::string host;
        std::string printed;  ///< Only the end of it.
        std::optional<io::child_event> end;
        condition ended;
    };

    task<> attend(process& agent, io::child_spec spec, bootstrap orders);
    task<> listen(process& agent, io::file& output);
    io::status hear(process& agent, io::file& output);
    task<> follow();
    task<> kill_soon(int daemon);

    io::loop* loop_;
    std::unique_ptr<io::keeper> keeper_;
    std::map<int, process> running_;
    scope tasks_;
};

}  // namespace sideband::launch
