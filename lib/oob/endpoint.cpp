#include <sideband/oob/endpoint.hpp>

#include "switchboard.hpp"

namespace sideband {

endpoint::endpoint(io::loop& loop, name self, const secret& key, std::string_view addresses,
                   endpoint_options options)
    : endpoint(loop, self, key, std::span<const io::address>(parse_addresses(addresses)), options) {
}

endpoint::endpoint(io::loop& loop, name self, const secret& key,
                   std::span<const io::address> addresses, endpoint_options options)
    : loop_(&loop),
      station_(std::make_unique<oob::switchboard>(
          loop, self, key, std::vector(addresses.begin(), addresses.end()), options.job_size,
          options.settings != nullptr ? *options.settings : loop.settings())) {}

endpoint::~endpoint() = default;

task<preview> endpoint::peek(name from, tag_filter label) {
    const oob::pattern wanted(from, label);
    oob::mailbox& box = station_->mailbox();
    for (;;) {
        if (auto seen = try_peek(from, label)) co_return std::move(*seen);
        if (!box.has_match(oob::channel::user, wanted)) {
            if (auto cause = box.hopeless(oob::channel::user, wanted)) throw error(*cause);
        }
        station_->watch_departures(from.job);
        oob::mailbox::lookout lookout(box, oob::channel::user, wanted);
        const result<> alerted = co_await as_result(lookout.alerted.wait());
        if (alerted.code() == errc::cancelled) throw cancellation("a peek " + to_string(wanted));
    }
}

std::optional<preview> endpoint::try_peek(name from, tag_filter label) {
    oob::arrival* const whole = station_->mailbox().find_whole(oob::channel::user, {from, label});
    if (whole == nullptr) return std::nullopt;
    return oob::mailbox::look_at(*whole);
}

std::optional<message> endpoint::try_recv(name from, tag_filter label) {
    oob::receive wanted(oob::channel::user, {from, label});
    if (station_->mailbox().find_whole(wanted.on, wanted.key) == nullptr) return std::nullopt;
    station_->mailbox().post(wanted, false);
    return wanted.take_message();
}

task<duration> endpoint::ping(sideband::contact peer, duration limit) {
    task<duration> probe = station_->ping(std::move(peer));
    co_return co_await with_timeout(std::move(probe), limit);
}

departure_stream endpoint::departures() { return departure_stream(*station_); }

void endpoint::set_contact(std::string_view peer) { set_contact(parse_contact(peer)); }

task<duration> endpoint::ping(name peer, duration limit) { return ping({peer, {}}, limit); }

task<duration> endpoint::ping(std::string_view peer, duration limit) {
    return ping(parse_contact(peer), limit);
}

}  // namespace sideband
