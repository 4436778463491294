#include "image_checkpointer.hpp"

#include <cstdlib>

#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/cr/sections.hpp>
#include <sideband/io/errand.hpp>
#include <sideband/io/imaging.hpp>

#include "../../launch/admission.hpp"
#include "../../launch/placement.hpp"
#include "../../oob/switchboard.hpp"
#include "../protocol.hpp"

namespace sideband::cr {
namespace {

std::string image_folder(int rank) { return fmt::format("rank-{}.image", rank); }

launch::placement present_placement(io::loop& loop) {
    return launch::placement::from_environment(loop.backend().environment());
}

/// It goes to the new standard error by itself.
void reopen_log(io::loop& loop) {
    settings present;
    present.read_environment(loop.backend().environment());
    if (present.log.is_set()) loop.set_levels(*present.log);
}

error not_in_background() {
    return {errc::not_supported, "an image cannot be written in the background"};
}

}  // namespace

std::string chosen_criu(io::loop& loop) {
    const std::vector<std::string> environment = loop.backend().environment();
    const auto named = detail::find_variable(environment, "SIDEBAND_CRIU").value_or("");
    return std::string(named.empty() ? "criu" : named);
}

task<> check_criu(io::loop& loop, std::string criu) {
    io::imaging& images = loop.backend().imaging();
    io::errand<> checking(
        loop, [&](io::storage& /*unused*/, const io::recall& stop) { images.check(criu, stop); });
    co_await checking.wait();
}

void restore_image(io::loop& loop, const std::string& snapshot, int rank) {
    const std::string folder = snapshot + '/' + image_folder(rank);
    if (!loop.backend().storage().list(folder).empty())
        loop.backend().imaging().stand_in(chosen_criu(loop), folder);
}

image_checkpointer::image_checkpointer(launch::membership& member, registry::participant& services)
    : member_(&member), services_(&services), tasks_(self().loop(), duty::service) {}

task<part> image_checkpointer::save(std::string directory) {
    io::loop& loop = self().loop();
    std::unique_ptr<io::twin> copy;
    loop.while_torn_down([&] {
        copy = loop.backend().imaging().make_twin(present_placement(loop).session,
                                                  [&] { oob::switchboard::of(self()).detach(); });
    });
    if (!copy) {
        tasks_.spawn(come_back());
        co_return part();
    }
    const std::string folder = image_folder(self().id().rank);
    const std::string criu = chosen_criu(loop);
    io::errand<> dumping(loop, [&](io::storage& disk, const io::recall& stop) {
        disk.make_directory(directory + '/' + folder);
        copy->dump(criu, directory + '/' + folder, stop);
        copy.reset();
    });
    co_await dumping.wait();
    co_return co_await adopt_folder(loop, directory, folder);
}

void image_checkpointer::begin_save(std::string /*directory*/) { throw not_in_background(); }
task<part> image_checkpointer::finish_save() { throw not_in_background(); }
task<> image_checkpointer::load(std::string /*directory*/, part /*files*/) { co_return; }

/// The application stands still until a head resumes it, so there is nobody else to tell.
task<> image_checkpointer::come_back() {
    const result<> back = co_await as_result(rejoin());
    if (back || back.code() == errc::cancelled) co_return;
    self().loop().backend().write_log(fmt::format("sideband: rank {}: cannot restart: {}\n",
                                                  self().id().rank, back.error().what()));
    std::_Exit(1);
}

task<> image_checkpointer::rejoin() {
    ++restorations_;
    reopen_log(self().loop());
    const error cut_off(errc::closed, "what it was waiting for did not survive the restart");
    member_->rpc().forsake(member_->daemon(), cut_off);
    member_->rpc().forsake(launch::head_name, cut_off);
    // What answers the old head does so now, while there is no link to carry it to the new one.
    co_await yield();

    const launch::placement place = present_placement(self().loop());
    source_ = place.image;
    {
        const launch::admission granted = launch::launched_admission(self().loop(), place);
        if (granted.self != self().id())
            throw error(errc::conflict, fmt::format("it is now to be {}", granted.self));
        oob::switchboard::of(self()).attach(granted.key, granted.addresses);
        co_await member_->rejoin(granted.daemon.value());
    }
    services_->collectives.start_over(member_->daemon(), member_->shared_directory());
    services_->modex.start_over();
    const enrol_request request{self().loop().backend().imaging().outer_process_id()};
    co_await member_->rpc().call(launch::head_name, request);
}

task<report> image_checkpointer::await_report(task<report> asked) {
    const int before = restorations_;
    result<report> outcome = co_await as_result(std::move(asked));
    if (outcome || restorations_ == before) co_return std::move(outcome).value();
    const std::string_view digits = std::string_view(source_).substr(source_.rfind('-') + 1);
    co_return report{.snapshot = detail::parse_number<snapshot_number>(digits).value_or(0),
                     .path = source_};
}

}  // namespace sideband::cr
