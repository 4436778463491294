#include "image_agent.hpp"

#include <cstdlib>

#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/io/imaging.hpp>

#include "../launch/admission.hpp"
#include "../oob/switchboard.hpp"
#include "image_plan.hpp"

namespace sideband::cr {
namespace {

/// It goes to the new standard error by itself.
void reopen_log(io::loop& loop) {
    settings present;
    present.read_environment(loop.backend().environment());
    if (present.log.is_set()) loop.set_levels(*present.log);
}

}  // namespace

image_agent::image_agent(launch::membership& member, registry::participant& services,
                         std::unique_ptr<participant> forwarding)
    : agent(services, std::move(forwarding)), member_(&member), tasks_(loop(), duty::service) {}

image_agent::~image_agent() { rpc().stop_serving(); }

task<> image_agent::enrol() {
    const enrolment answer = co_await announce();
    accept(answer);
    if (answer.is_restarted) throw error(damaged(), "the snapshot has no image of this rank");
    // Or ranks that go from one collective to the next would never all be between two.
    services().collectives.set_gate([this]() -> task<> { co_await quiesce_point(); });
}

std::unique_ptr<checkpointer> image_agent::make_saver(std::string_view called) {
    const auto on_waking = [this] { tasks_.spawn(come_back()); };
    return find_checkpointer(called, image_kinds).make({.self = &self(), .rejoin = on_waking});
}

/// In a process that was restored meanwhile, it gives the snapshot that the process is from.
task<report> image_agent::request(afterwards then, bool is_shared) {
    const int before = restorations_;
    result<report> outcome = co_await as_result(ask_head(then, is_shared));
    if (outcome || restorations_ == before) co_return std::move(outcome).value();
    const std::string_view digits = std::string_view(source_).substr(source_.rfind('-') + 1);
    co_return report{.snapshot = detail::parse_number<snapshot_number>(digits).value_or(0),
                     .path = source_};
}

/// The application stands still until a head resumes it, so there is nobody else to tell.
task<> image_agent::come_back() {
    const result<> back = co_await as_result(rejoin());
    if (back || back.code() == errc::cancelled) co_return;
    loop().backend().write_log(fmt::format("sideband: rank {}: cannot restart: {}\n",
                                           self().id().rank, back.error().what()));
    std::_Exit(1);
}

task<> image_agent::rejoin() {
    ++restorations_;
    reopen_log(loop());
    const error cut_off(errc::closed, "what it was waiting for did not survive the restart");
    rpc().forsake(member_->daemon(), cut_off);
    rpc().forsake(launch::head_name, cut_off);
    // What answers the old head does so now, while there is no link to carry it to the new one.
    co_await yield();

    const auto place = launch::placement::from_environment(loop().backend().environment());
    source_ = image_plan::read(place.image).snapshot;
    {
        const launch::admission granted = launch::launched_admission(loop(), place);
        if (granted.self != self().id())
            throw error(errc::conflict, fmt::format("it is now to be {}", granted.self));
        oob::switchboard::of(self()).attach(granted.key, granted.addresses);
        co_await member_->rejoin(granted.daemon.value());
    }
    services().collectives.start_over(member_->daemon(), member_->shared_directory());
    services().modex.start_over();
    const enrol_request anew{loop().backend().imaging().outer_process_id()};
    co_await rpc().call(launch::head_name, anew);
}

}  // namespace sideband::cr
