#include "admission.hpp"

#include <sideband/launch/session.hpp>

namespace sideband::launch {

admission launched_admission(io::loop& loop, const placement& place) {
    const auto there = session::at(place.session);
    admission granted(place.self, place.size, there.read_secret(loop));
    granted.daemon = there.daemon();
    granted.addresses = listen_addresses(place.host.empty());
    granted.makes_images = !place.image.empty();
    return granted;
}

}  // namespace sideband::launch
