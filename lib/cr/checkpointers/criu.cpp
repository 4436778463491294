#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/cr/criu.hpp>
#include <sideband/cr/sections.hpp>
#include <sideband/io/errand.hpp>
#include <sideband/io/imaging.hpp>

#include "../../launch/placement.hpp"
#include "../../oob/switchboard.hpp"
#include "../checkpointers.hpp"

namespace sideband::cr {
namespace {

std::string image_folder(int rank) { return fmt::format("rank-{}.image", rank); }

std::string criu_among(std::span<const std::string> environment) {
    const auto named = detail::find_variable(environment, "SIDEBAND_CRIU").value_or("");
    return std::string(named.empty() ? "criu" : named);
}

/// Has CRIU dump a twin of the rank, which has no connection and no secret.
class criu_checkpointer final : public checkpointer {
public:
    explicit criu_checkpointer(rank_parts lent) noexcept : rank_(std::move(lent)) {}

    task<part> save(std::string directory) override {
        io::loop& loop = rank_.self->loop();
        const auto place = launch::placement::from_environment(loop.backend().environment());
        std::unique_ptr<io::twin> copy;
        loop.while_torn_down([&] {
            copy = loop.backend().imaging().make_twin(
                place.session, [&] { oob::switchboard::of(*rank_.self).detach(); });
        });
        if (!copy) {
            rank_.rejoin();
            co_return part();
        }
        const std::string folder = image_folder(rank_.self->id().rank);
        const std::string criu = chosen_criu(loop);
        io::errand<> dumping(loop, [&](io::storage& disk, const io::recall& stop) {
            disk.make_directory(directory + '/' + folder);
            copy->dump(criu, directory + '/' + folder, stop);
            copy.reset();
        });
        co_await dumping.wait();
        co_return co_await adopt_folder(loop, directory, folder);
    }

    /// The image has brought it all.
    task<> load(std::string /*directory*/, part /*files*/) override { co_return; }

private:
    rank_parts rank_;
};

task<> check_for_criu(io::loop& loop, const std::vector<std::string>& environment) {
    return check_criu(loop, criu_among(environment));
}

void stand_in_for_image(io::loop& loop, const std::string& snapshot, int rank) {
    const std::string folder = snapshot + '/' + image_folder(rank);
    if (!loop.backend().storage().list(folder).empty())
        loop.backend().imaging().stand_in(chosen_criu(loop), folder);
}

}  // namespace

const checkpointer_kind criu_kind{.name = "criu",
                                  .make = make_checkpointer<criu_checkpointer>,
                                  .check_host = check_for_criu,
                                  .restore_image = stand_in_for_image};

std::string chosen_criu(io::loop& loop) { return criu_among(loop.backend().environment()); }

task<> check_criu(io::loop& loop, std::string criu) {
    io::imaging& images = loop.backend().imaging();
    io::errand<> checking(
        loop, [&](io::storage& /*unused*/, const io::recall& stop) { images.check(criu, stop); });
    co_await checking.wait();
}

}  // namespace sideband::cr
