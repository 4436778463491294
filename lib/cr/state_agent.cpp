#include "state_agent.hpp"

#include <fmt/format.h>

#include "checkpointers.hpp"

namespace sideband::cr {

state_agent::state_agent(registry::participant& services, std::unique_ptr<participant> forwarding)
    : agent(services, std::move(forwarding)), state_(self()) {
    if (registry::server* own = services.own_server()) own_head_.emplace(rpc(), *own);
}

state_agent::~state_agent() { rpc().stop_serving(); }

void state_agent::add_object(std::string key, std::unique_ptr<protected_object> object) {
    if (has_enrolled_) {
        throw error(errc::invalid_argument,
                    fmt::format("'{}' must be protected before resume_point", key));
    }
    state_.add(std::move(key), std::move(object));
}

std::unique_ptr<checkpointer> state_agent::make_saver(std::string_view called) {
    return find_checkpointer(called, state_kinds).make({.self = &self(), .state = &state_});
}

task<start> state_agent::resume_point() {
    if (std::exchange(has_enrolled_, true))
        throw error(errc::invalid_argument, "resume_point may be called only once");
    if (own_head_) co_await own_head_->enable();
    const auto answer = co_await as_result(announce());
    // So says the head of a job that another launcher started.
    if (answer.code() == errc::not_supported && !own_head_) {
        if (loop().settings().checkpoint_dir->empty()) co_return start::fresh;
        throw error(errc::not_supported,
                    "a job of several ranks can be checkpointed only under `sideband run`");
    }
    if (const auto& unused = loop().settings().checkpoint_dir;
        !answer->has_directory && !unused->empty()) {
        throw error(errc::invalid_argument,
                    fmt::format("{} is for a program that runs alone: give `sideband run` "
                                "--checkpoint-dir instead",
                                unused.variable()));
    }
    if (answer->needs_fence) co_await services().modex.fence(services().collectives);
    accept(*answer);
    co_return answer->is_restarted ? start::restarted : start::fresh;
}

task<report> state_agent::request(afterwards then, bool is_shared) {
    if (!has_enrolled_)
        throw error(errc::invalid_argument, "a checkpoint cannot come before resume_point");
    return ask_head(then, is_shared);
}

}  // namespace sideband::cr
