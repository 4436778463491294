#include <sideband/core/combine.hpp>
#include <sideband/core/unpack.hpp>
#include <sideband/io/simulated_backend.hpp>
#include <sideband/oob/endpoint.hpp>

#include "support/catch.hpp"

namespace sb = sideband;

namespace {

sb::task<> produce(sb::endpoint& from, sb::name to) {
    for (std::size_t i = 0; i < 2000; ++i) {
        const std::vector<std::size_t> numbers(i % 100 == 0 ? 300 * i : i, i);
        co_await from.enqueue(to, sb::tag{1}, sb::pack(numbers));
    }
}

sb::task<> consume(sb::endpoint& at) {
    for (std::size_t i = 0; i < 2000; ++i) {
        const sb::message got = co_await at.recv(sb::any_peer, sb::any_tag);
        const bool intact = sb::unpack<std::vector<std::size_t>>(got) ==
                            std::vector<std::size_t>(i % 100 == 0 ? 300 * i : i, i);
        REQUIRE(intact);
    }
}

sb::task<> exchange(sb::io::loop& loop) {
    const sb::secret key = sb::secret::generate();
    sb::endpoint a(loop, {1, 0}, key, "127.0.0.1:0");
    sb::endpoint b(loop, {1, 1}, key, "127.0.0.1:0");
    a.set_contact(b.contact());
    b.set_contact(a.contact());
    co_await sb::when_all(produce(a, b.id()), produce(b, a.id()), consume(a), consume(b));
    co_await a.close();
    const auto lost = co_await sb::as_result(b.recv(a.id(), sb::any_tag));
    CHECK(lost.code() == sb::errc::peer_lost);
    co_await b.close();
}

}  // namespace

TEST_CASE("two endpoints that dial at once exchange messages over TCP") {
    sb::io::loop loop;
    loop.run(exchange(loop));
}

TEST_CASE("two endpoints that dial at once exchange messages in the simulator") {
    sb::io::loop loop(sb::io::simulated_backend::make());
    loop.run(exchange(loop));
}
