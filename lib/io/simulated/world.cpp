#include "world.hpp"

#include <csignal>

#include "process.hpp"

namespace sideband::io::simulated {

world::world(simulation_options given, program of_children)
    : options(std::move(given)),
      random(options.seed),
      network(options, random, time.now()),
      of_children_(std::move(of_children)) {}

world::~world() { kill_all(); }

process& world::start(int host, program run, child_spec spec, std::array<int, 3> streams) {
    const int id = ++last_id_;
    return *(processes_[id] = std::make_unique<process>(*this, id, host, std::move(run),
                                                        std::move(spec), streams));
}

bool world::step() {
    pass_on_changes();
    if (time.next_due() == never) return false;
    time.step();
    digest(static_cast<std::uint64_t>(time.now().time_since_epoch().count()));
    processes_.erase(std::exchange(just_ended_, 0));
    return true;
}

void world::kill_all() {
    for (const auto& [id, each] : processes_) each->signal(SIGKILL);
    while (!processes_.empty() && step()) {
    }
}

process* world::find(int id) const noexcept {
    const auto found = processes_.find(id);
    return found == processes_.end() ? nullptr : found->second.get();
}

void world::pass_on_changes() {
    for (const int changed : network.take_changed()) {
        const auto watcher = watchers_.find(changed);
        if (watcher == watchers_.end()) continue;
        if (process* concerned = find(watcher->second)) concerned->reconsider(changed);
    }
}

}  // namespace sideband::io::simulated
