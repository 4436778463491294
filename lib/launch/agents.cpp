#include "agents.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sideband/core/text.hpp>
#include <sideband/io/signals.hpp>
#include <sideband/io/timers.hpp>

#include "../io/start_failure.hpp"
#include "agents/srun.hpp"
#include "agents/ssh.hpp"

namespace sideband::launch {
namespace {

constexpr duration agent_grace = std::chrono::seconds(1);
constexpr std::size_t most_kept = 4096;
constexpr std::size_t last_lines = 3;

/// A way to start daemons that the user need not name.
struct agent_kind {
    std::string_view sign;  ///< The variable which, where the launcher has it, calls for this one.
    std::vector<std::string> (*command)(const tree_rules& rules, const host_entry& host);
};

/// The first whose sign is set is used, and otherwise the last.
constexpr std::array agent_kinds{
    agent_kind{"SLURM_JOB_ID", srun_command},
    agent_kind{"", ssh_command},
};

std::vector<std::string> agent_command(const tree_rules& rules, const host_entry& host) {
    if (!rules.agent.empty()) return remote_shell_command(rules.agent, rules, host);
    return agent_kinds.at(rules.default_agent).command(rules, host);
}

std::string describe_end(const io::child_event& end, const io::child_spec& spec) {
    using enum io::child_event::kind;
    if (end.what == exited) return fmt::format("exited with status {}", end.value);
    if (end.what == signalled)
        return fmt::format("was killed by signal {} ({})", end.value, io::signal_name(end.value));
    return "could not start: " + io::why_unstarted(end, spec.command[0], spec.directory);
}

/// For what fails only if the agent or its keeper has gone, which is reported anyway.
task<> regardless(task<> work) { static_cast<void>(co_await as_result(std::move(work))); }

}  // namespace

std::size_t choose_agent(std::span<const std::string> environment) {
    const auto is_called_for = [&](const agent_kind& each) {
        return !detail::find_variable(environment, each.sign).value_or("").empty();
    };
    return std::find_if(agent_kinds.begin(), agent_kinds.end() - 1, is_called_for) -
           agent_kinds.begin();
}

task<std::string> agents::run(host_entry host, bootstrap orders) {
    const int daemon = orders.number;
    // The user's own agent may have relative paths. Ours must not need the head's directory.
    const std::string directory = orders.rules.agent.empty() ? "/" : orders.rules.directory;
    const io::child_spec spec{.command = agent_command(orders.rules, host),
                              .environment = loop_->backend().environment(),
                              .directory = directory,
                              .origin = directory};
    process& agent = running_[daemon];
    agent.host = host.name;
    const result<> attended = co_await as_result(attend(agent, spec, std::move(orders)));
    std::string how = attended ? describe_end(agent.end.value(), spec) + last_words(daemon)
                               : fmt::format("could not start: {}", attended.error().what());
    running_.erase(daemon);
    co_return how;
}

task<> agents::attend(process& agent, io::child_spec spec, bootstrap orders) {
    io::backend& backend = loop_->backend();
    if (!keeper_) {
        keeper_ = backend.host().start_keeper(*loop_, io::custody::groups, "");
        tasks_.spawn(follow());
    }
    const auto [our_input, its_input] = backend.host().make_pipe(io::interest::write);
    io::file input(backend, {our_input}, "an agent's input");
    io::descriptor in(backend, its_input);
    const auto [our_output, its_output] = backend.host().make_pipe(io::interest::read);
    io::file output(backend, {our_output}, "an agent's output");
    io::descriptor out(backend, its_output);

    const std::array streams{in.number(), out.number(), out.number()};
    co_await keeper_->spawn(static_cast<io::child_id>(orders.number), spec, streams);
    in.close();
    out.close();
    scope streams_moving(*loop_);
    streams_moving.spawn(regardless(write_bootstrap(std::move(input), std::move(orders))));
    streams_moving.spawn(listen(agent, output));
    while (!agent.end) co_await agent.ended.wait();
    // Not to the end of the stream, which whatever it left behind may hold open.
    constexpr int reads_in_a_full_pipe = 16;
    for (int i = 0; i < reads_in_a_full_pipe && hear(agent, output).value != 0; ++i) {
    }
}

task<> agents::listen(process& agent, io::file& output) {
    for (io::status got{.value = 1}; got.value != 0;) {
        got = co_await io::retry(
            output.number(), io::interest::read, [&] { return hear(agent, output); },
            io::first_try::next_turn);
    }
}

io::status agents::hear(process& agent, io::file& output) {
    std::array<std::byte, most_kept> room;
    const io::status got = output.try_read(room);
    const std::string_view text = to_text(bytes_view(room).first(got.value));
    for (const std::string_view line : detail::split(text, '\n'))
        loop_->log(layer::launch, log_level::warn, "{}: {}", agent.host, line);
    agent.printed += text;
    agent.printed.erase(0, std::max(agent.printed.size(), most_kept) - most_kept);
    return got;
}

std::string agents::last_words(int daemon) const {
    const auto found = running_.find(daemon);
    if (found == running_.end()) return "";
    const std::vector<std::string_view> lines = detail::split(found->second.printed, '\n');
    const auto last = std::span(lines).last(std::min(lines.size(), last_lines));
    return last.empty() ? "" : fmt::format(": {}", fmt::join(last, " | "));
}

task<> agents::follow() {
    using enum io::child_event::kind;
    const auto finish = [](process& agent, const io::child_event& how) {
        agent.end = how;
        agent.ended.notify_all();
    };
    for (;;) {
        const auto batch = co_await as_result(keeper_->events());
        if (!batch) break;
        for (const io::child_event& each : *batch) {
            const auto found = running_.find(static_cast<int>(each.child));
            if (found != running_.end() && each.what != started && each.what != group_empty)
                finish(found->second, each);
        }
    }
    // The keeper was killed, and they can no longer be watched.
    for (auto& [daemon, each] : running_) finish(each, {.what = signalled, .value = SIGKILL});
}

void agents::disown(int daemon) {
    if (is_running(daemon))
        tasks_.spawn(regardless(keeper_->disown(static_cast<io::child_id>(daemon))));
}

void agents::end(int daemon) {
    if (is_running(daemon)) tasks_.spawn(regardless(kill_soon(daemon)));
}

task<> agents::kill_soon(int daemon) {
    const std::vector<io::child_id> child{static_cast<io::child_id>(daemon)};
    co_await keeper_->signal(child, SIGTERM);
    co_await keeper_->signal(child, SIGCONT);
    co_await sleep_for(agent_grace);
    co_await keeper_->signal(child, SIGKILL);
}

}  // namespace sideband::launch
