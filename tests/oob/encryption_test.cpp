#include <array>
#include <functional>
#include <string>
#include <vector>

#include <sideband/core/combine.hpp>
#include <sideband/io/socket.hpp>

#include "support/cluster.hpp"

// Two endpoints on a simulated network, with a relay of the test's own between them.
namespace test {
namespace {

constexpr std::string_view private_words = "for the receiver's eyes only";

/// Passes on a connection from `a` to `b`, and keeps all that it has seen.
class relay {
public:
    /// What to send in place of the next record from `a`.
    using meddling = std::function<std::string(const relay&, const std::string&)>;

    relay(cluster& net, sb::endpoint& a, const sb::endpoint& b, std::string_view host)
        : listener_(net.loop.backend(), sb::io::parse_address(host)), tasks_(net.loop) {
        a.set_contact({b.id(), {listener_.local_address()}});
        tasks_.spawn(serve(net.loop.backend(), b.contact().addresses.at(0)));
    }

    std::array<std::string, 2> seen;         ///< From `a`, and from `b`.
    std::array<std::string, 2> last_record;  ///< The same.
    meddling meddle;
    bool expects_records = true;

private:
    sb::task<> serve(sb::io::backend& backend, sb::io::address to) {
        sb::io::socket near = co_await listener_.accept();
        sb::io::socket far = sb::io::socket::connect(backend, to);
        static_cast<void>(
            co_await sb::as_result(sb::when_all(pass(near, far, 0), pass(far, near, 1))));
    }

    sb::task<> pass(sb::io::socket& from, sb::io::socket& to, std::size_t side) {
        constexpr std::size_t notes_size = std::size_t{2} * 96;
        for (;;) {
            const bool is_record = expects_records && seen.at(side).size() >= notes_size;
            std::string bytes(is_record ? 4 : 1, '\0');
            co_await from.read_exactly(std::as_writable_bytes(std::span(bytes)));
            if (is_record) {
                const auto length =
                    sb::detail::load_little<std::uint32_t>(sb::to_bytes(bytes).data());
                bytes.resize(4 + length + 16);
                co_await from.read_exactly(std::as_writable_bytes(std::span(bytes)).subspan(4));
            }
            std::string passed = bytes;
            if (side == 0 && meddle) passed = std::exchange(meddle, nullptr)(*this, bytes);
            seen.at(side) += bytes;
            last_record.at(side) = bytes;
            co_await to.write_all(sb::to_bytes(passed));
        }
    }

    sb::io::listener listener_;
    sb::scope tasks_;
};

bool shows_payload(bool a_allows_plaintext, bool b_allows_plaintext, std::string_view relay_host) {
    cluster net(medium::simulator);
    net.settings.plaintext = a_allows_plaintext;
    sb::endpoint& a = net.add_stranger("");
    net.settings.plaintext = b_allows_plaintext;
    sb::endpoint& b = net.add_stranger("192.0.2.2:0");
    relay between(net, a, b, relay_host);
    between.expects_records = false;
    const auto body = [&]() -> sb::task<> {
        co_await a.send(b.id(), one, private_words);
        co_await receives(b, a.id(), one, private_words);
        co_await b.send(a.id(), one, private_words);
        co_await receives(a, b.id(), one, private_words);
    };
    run(net.loop, body());
    return mentions(between.seen[0] + between.seen[1], private_words);
}

}  // namespace

TEST_CASE("a link between hosts is encrypted unless both ends allow plaintext") {
    CHECK(shows_payload(true, true, "192.0.2.1"));
    CHECK(!shows_payload(false, false, "192.0.2.1"));
    CHECK(!shows_payload(true, false, "192.0.2.1"));
    CHECK(!shows_payload(false, true, "192.0.2.1"));
    // A tunnel makes one end think that the other is on its own host.
    CHECK(!shows_payload(false, false, "127.0.0.1"));
}

TEST_CASE("a record that is altered, dropped, replayed or reflected closes the link") {
    std::string of_another_connection;
    const auto flip = [](std::size_t from_end) {
        return [from_end](const relay& /*between*/, std::string record) {
            record[record.size() - from_end] ^= 1;
            return record;
        };
    };
    const std::vector<relay::meddling> meddlings{
        flip(1),
        flip(20),
        [](const relay&, const std::string& record) { return "\xff\xff\xff\x7f" + record; },
        [](const relay&, const std::string&) { return std::string(); },
        [](const relay& between, const std::string&) { return between.last_record[0]; },
        [](const relay& between, const std::string&) { return between.last_record[1]; },
        [&](const relay&, const std::string&) { return of_another_connection; },
    };
    for (std::size_t index = 0; index < meddlings.size(); ++index) {
        CAPTURE(index);
        cluster net(sb::io::simulation_options{.seed = index + 1});
        sb::endpoint& a = net.add_stranger("");
        sb::endpoint& b = net.add_stranger("192.0.2.2:0");
        relay between(net, a, b, "192.0.2.1");
        const auto body = [&]() -> sb::task<> {
            co_await round_trip(a, b);
            between.meddle = [&](const relay& through, const std::string& record) {
                std::string instead = meddlings[index](through, record);
                of_another_connection = record;
                return instead;
            };
            co_await a.send(b.id(), one, private_words);
            co_await a.send(b.id(), one, "the next");
            co_await fails(b.recv(a.id(), sb::any_tag), sb::errc::peer_lost, "altered on the way");
            co_await fails(a.recv(b.id(), sb::any_tag), sb::errc::peer_lost);
        };
        run(net.loop, body());
    }
}

}  // namespace test
