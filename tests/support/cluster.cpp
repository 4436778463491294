#include "support/cluster.hpp"

#include <array>
#include <cstring>
#include <random>

namespace test {
namespace {

std::unique_ptr<sb::io::backend> backend_for(medium on) {
    if (on == medium::simulator) return sb::io::simulated_backend::make();
    return sb::io::make_linux_backend();
}

bool has_ipv6() {
    const auto backend = sb::io::make_linux_backend();
    const sb::io::status opened = backend->network().listen(sb::io::parse_address("::1"), {});
    if (!opened.failed()) backend->close(static_cast<int>(opened.value));
    return !opened.failed();
}

/// Repeats a block whose length is a prime, so that no misplaced chunk can look right.
sb::buffer make_noise(std::size_t size) {
    constexpr std::size_t period = 1'000'003;
    sb::buffer made(size);
    std::minstd_rand random(period);
    for (std::byte& each : made.bytes().first(period)) {
        each = static_cast<std::byte>(1 + (random() % 255));
    }
    for (std::size_t at = period; at < size; at += period) {
        std::memcpy(made.data() + at, made.data(), std::min(period, size - at));
    }
    return made;
}

}  // namespace

cluster::cluster(medium on, const sb::settings& given)
    : loop(backend_for(on), given), settings(given) {
    if (on == medium::ipv6) loopback_ = "[::1]:0";
    if (on == medium::simulator) return;
    settings.transport = sb::transport_choice::tcp;
    if (on == medium::shared_memory) settings.transport = sb::transport_choice::shm;
    if (on == medium::encrypted) settings.transport = sb::transport_choice::encrypted;
}

cluster::cluster(sb::io::simulation_options options, const sb::settings& given)
    : loop(sb::io::simulated_backend::make(std::move(options)), given), settings(given) {}

sb::endpoint& cluster::add_stranger(std::string_view addresses) {
    const sb::name id{1, static_cast<int>(members_.size())};
    const sb::endpoint_options options{.job_size = job_size, .settings = &settings};
    return *members_.emplace_back(
        std::make_unique<sb::endpoint>(loop, id, key, addresses, options));
}

sb::endpoint& cluster::add() {
    sb::endpoint& added = add_stranger();
    for (const auto& other : members_) {
        if (!other) continue;
        other->set_contact(added.contact());
        added.set_contact(other->contact());
    }
    return added;
}

void cluster::crash(sb::endpoint& member) {
    members_.at(static_cast<std::size_t>(member.id().rank)).reset();
}

sb::io::simulated_backend& cluster::simulator() const {
    return dynamic_cast<sb::io::simulated_backend&>(loop.backend());
}

void run_on(medium on, scenario body) {
    constexpr std::array names{"the simulator", "IPv4", "IPv6", "shared memory", "encrypted TCP"};
    INFO("on " << names.at(static_cast<std::size_t>(on)));
    cluster net(on);
    run(net.loop, body(net));
}

void run_everywhere(scenario body) {
    run_unencrypted(body);
    run_on(medium::encrypted, body);
}

void run_unencrypted(scenario body) {
    run_on(medium::simulator, body);
    run_on_this_host(body);
    if (has_ipv6()) {
        run_on(medium::ipv6, body);
    } else {
        WARN("this host has no IPv6 loopback");
    }
}

void run_on_this_host(scenario body) {
    run_on(medium::ipv4, body);
    run_on(medium::shared_memory, body);
}

sb::bytes_view noise(std::size_t size, std::size_t variant) {
    static const sb::buffer pool = make_noise(max_noise + mib);
    return pool.bytes().subspan(variant % mib, size);
}

bool same(sb::bytes_view left, sb::bytes_view right) {
    return left.size() == right.size() &&
           (left.empty() || std::memcmp(left.data(), right.data(), left.size()) == 0);
}

sb::task<> round_trip(sb::endpoint& one, sb::endpoint& other) {
    constexpr sb::tag label{0xec40};
    sb::buffer nothing;
    const auto pass = [&](sb::endpoint& from, sb::endpoint& to) -> sb::task<> {
        sb::recv_request arrival = to.post_recv(from.id(), label, nothing.bytes());
        co_await from.send(to.id(), label, "");
        co_await arrival;
    };
    co_await pass(one, other);
    co_await pass(other, one);
}

sb::task<> stalled(sb::endpoint& from, sb::endpoint& to) {
    // An offer, its answer and its message take more than one trip.
    for (int unchanged = 0; unchanged < 4;) {
        const std::size_t before = to.unreceived_bytes();
        co_await round_trip(from, to);
        unchanged = to.unreceived_bytes() == before ? unchanged + 1 : 0;
    }
}

sb::task<> receives(sb::endpoint& at, sb::name from, sb::tag_filter label, sb::bytes_view expected,
                    std::source_location where) {
    const sb::message got = co_await at.recv(from, label);
    INFO("called from " << where.file_name() << ':' << where.line());
    CAPTURE(got.size(), expected.size());
    CHECK(same(got.bytes(), expected));
}

sb::task<> receives(sb::endpoint& at, sb::name from, sb::tag_filter label,
                    std::string_view expected, std::source_location where) {
    return receives(at, from, label, sb::to_bytes(expected), where);
}

sb::task<> send_series(sb::endpoint& from, sb::name to, sb::tag label, std::size_t count,
                       std::size_t size) {
    for (std::size_t i = 0; i < count; ++i) co_await from.enqueue(to, label, noise(size, i));
}

sb::task<> receive_series(sb::endpoint& at, sb::name from, sb::tag label, std::size_t count,
                          std::size_t size) {
    sb::buffer room(size);
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < count; ++i) {
        const sb::envelope got = co_await at.recv_into(from, label, room.bytes());
        if (got.size != size || !same(room.bytes(), noise(size, i))) ++wrong;
    }
    CHECK(wrong == 0);
}

}  // namespace test
