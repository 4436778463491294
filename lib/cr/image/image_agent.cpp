#include "image_agent.hpp"

namespace sideband::cr {

image_agent::image_agent(launch::membership& member, registry::participant& services,
                         std::unique_ptr<participant> forwarding)
    : agent(services, std::move(forwarding)), images_(member, services) {}

image_agent::~image_agent() { rpc().stop_serving(); }

task<> image_agent::enrol() {
    const enrolment answer = co_await announce();
    accept(answer);
    if (answer.is_restarted) throw error(damaged(), "the snapshot has no image of this rank");
    // Or ranks that go from one collective to the next would never all be between two.
    services().collectives.set_gate([this]() -> task<> { co_await quiesce_point(); });
}

task<report> image_agent::request(afterwards then, bool is_shared) {
    return images_.await_report(ask_head(then, is_shared));
}

}  // namespace sideband::cr
