#include "vigil.hpp"

#include <sideband/oob/rpc.hpp>

namespace sideband::launch {
namespace {

task<> keep_vigil(io::loop& loop, secret key, contact head, int rank, duration period) {
    endpoint self(loop, {vigil_job, rank}, key, "");
    self.set_contact(head);
    oob::rpc rpc(self);
    // It sleeps first, so that a short job never pays for the link.
    time_point next = later_by(loop.now(), period);
    for (int missed = 0; missed < vigil_beats - 1;) {
        co_await sleep_until(next);
        next = later_by(loop.now(), period);
        const result<> answered = co_await as_result(rpc.call(head.who, vigil_beat{}, period));
        missed = answered ? 0 : missed + 1;
    }
}

}  // namespace

std::unique_ptr<io::background_loop> start_vigil(const settings& chosen, const secret& key,
                                                 const contact& head, int rank, duration limit) {
    return std::make_unique<io::background_loop>(chosen, [&](io::loop& own) {
        return keep_vigil(own, key, head, rank, limit / vigil_beats);
    });
}

}  // namespace sideband::launch
