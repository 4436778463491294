#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <new>
#include <vector>

#include <malloc.h>
#include <unistd.h>

#include <sideband/core/combine.hpp>

#include "support/cluster.hpp"

// These tests have an executable of their own, so that they can count and limit what the heap gives
// out.
namespace {

std::size_t allocations = 0;
std::size_t heap_bytes = 0;
std::size_t largest_block = SIZE_MAX;

}  // namespace

void* operator new(std::size_t size, const std::nothrow_t& /*unused*/) noexcept {
    void* const block = size <= largest_block ? std::malloc(size) : nullptr;
    ++allocations;
    heap_bytes += ::malloc_usable_size(block);
    return block;
}

void* operator new(std::size_t size) {
    if (void* block = operator new(size, std::nothrow)) return block;
    throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
    heap_bytes -= ::malloc_usable_size(block);
    std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }

namespace test {
namespace {

std::size_t resident_bytes() {
    std::size_t total_pages = 0;
    std::size_t resident_pages = 0;
    std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
    return resident_pages * static_cast<std::size_t>(::getpagesize());
}

sb::task<> send_all_then_receive(cluster& net, std::size_t size) {
    const std::size_t count = 64 * mib / size;
    sb::endpoint& a = net.add();
    sb::endpoint& b = net.add();
    co_await sb::when_all(send_series(a, b.id(), one, count, size),
                          send_series(b, a.id(), one, count, size));
    co_await receive_series(a, b.id(), one, count, size);
    co_await receive_series(b, a.id(), one, count, size);
}

/// Two endpoints and a message, which only the memory that is given for it can hold.
struct short_of_memory {
    explicit short_of_memory(cluster& net) : a(net.add()), b(net.add()) {
        largest_block = sent.size() - 1;
    }
    short_of_memory(short_of_memory&&) = delete;
    ~short_of_memory() { largest_block = SIZE_MAX; }

    /// Ends once `b` has the offer, and has not yet answered it.
    sb::task<> offer() {
        sending = a.post_send(b.id(), one, sent);
        co_await round_trip(a, b);
    }

    sb::endpoint& a;
    sb::endpoint& b;
    sb::bytes_view sent = noise(24 * mib);
    sb::buffer room{sent.size()};
    sb::send_request sending;
};

}  // namespace

TEST_CASE("a message for which there is no memory waits for a receive that has some") {
    run_on_this_host([](cluster& net) -> sb::task<> {
        short_of_memory given(net);
        co_await given.offer();
        co_await fails(given.b.recv(given.a.id(), one), sb::errc::limit_exceeded, "no memory");
        co_await fails(given.b.peek(given.a.id(), one), sb::errc::limit_exceeded, "no memory");

        sb::recv_request taking = given.b.post_recv(given.a.id(), one, given.room.bytes());
        CHECK(!taking.cancel());
        co_await taking;
        CHECK(same(given.room.bytes(), given.sent));
    });
}

TEST_CASE("dropping the only memory that a message could go to leaves no gap") {
    run_on_this_host([](cluster& net) -> sb::task<> {
        short_of_memory given(net);
        co_await given.offer();
        static_cast<void>(given.b.post_recv(given.a.id(), one, given.room.bytes()));
        const sb::send_request later = given.a.post_send(given.b.id(), one, "later");
        co_await fails(given.b.recv(given.a.id(), one), sb::errc::peer_lost, "no memory");
    });
}

TEST_CASE("a flood of 10 GB stays within the default budget, and then drains") {
    run_on_this_host([](cluster& net) -> sb::task<> {
        constexpr std::size_t size = 1'000'000;
        constexpr std::size_t count = 10'000;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await sb::when_all(a.send(b.id(), two, noise(1)), receives(b, a.id(), two, noise(1)));
        const std::size_t before = resident_bytes();

        sb::scope flood(net.loop);
        flood.spawn(send_series(a, b.id(), one, count, size));
        co_await stalled(a, b);
        CHECK(!flood.empty());
        CHECK(b.unreceived_bytes() > 128 * mib);
        CHECK(resident_bytes() <= before + (256 * mib));

        co_await a.send(b.id(), two, "another tag");
        co_await receives(b, a.id(), two, "another tag");
        co_await receive_series(b, a.id(), one, count, size);
        co_await flood.join();
    });
}

TEST_CASE("a flood of small messages stays within the budget too, when receives search it") {
    run_on_this_host([](cluster& net) -> sb::task<> {
        constexpr std::size_t budget = 8 * mib;
        net.settings.receive_budget = budget;
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        co_await sb::when_all(a.send(b.id(), two, noise(1)), receives(b, a.id(), two, noise(1)));
        const std::size_t before = heap_bytes;

        sb::scope flood(net.loop);
        flood.spawn(send_series(a, b.id(), one, 1'000'000, 8));
        co_await stalled(a, b);
        CHECK(!b.try_recv(sb::any_peer, two));
        CHECK(!b.try_recv({2, 0}, sb::any_tag));
        CHECK(!b.try_recv({1, sb::any_rank}, two));
        CHECK(b.unreceived_bytes() > budget / 2);
        CHECK(heap_bytes <= before + budget);
    });
}

TEST_CASE("two endpoints can each send 64 MiB before they receive") {
    run_on_this_host([](cluster& net) { return send_all_then_receive(net, 64 * mib); });
    run_on_this_host([](cluster& net) { return send_all_then_receive(net, 100 * kib); });
    run_on_this_host([](cluster& net) { return send_all_then_receive(net, 64); });
}

TEST_CASE("a message beyond 4 GiB arrives whole") {
    run_on_this_host([](cluster& net) -> sb::task<> {
        // One block stands for nearly all of it. The tail shows that no offset was cut short.
        constexpr std::size_t repeats = 4096;
        sb::buffer block(mib + 1);
        sb::buffer tail(3 * mib);
        std::vector<sb::bytes_view> from(repeats, noise(block.size()));
        std::vector<sb::writable_bytes> into(repeats, block.bytes());
        from.push_back(noise(tail.size(), 1));
        into.push_back(tail.bytes());

        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        const auto [got, sent] =
            co_await sb::when_all(b.recv_into(a.id(), one, into), a.send(b.id(), one, from));
        CHECK(got.size == (repeats * block.size()) + tail.size());
        CHECK(same(block.bytes(), from.front()));
        CHECK(same(tail.bytes(), from.back()));
    });
}

TEST_CASE("small messages allocate nothing in steady state") {
    run_on_this_host([](cluster& net) -> sb::task<> {
        sb::endpoint& a = net.add();
        sb::endpoint& b = net.add();
        sb::buffer room(1000);
        std::size_t before = 0;
        for (int round = 0; round < 2200; ++round) {
            if (round == 200) before = allocations;
            // Some find their receive waiting, and some are queued and searched for.
            co_await a.enqueue(b.id(), one, noise(1000));
            co_await a.enqueue(b.id(), one, noise(8));
            co_await a.send(b.id(), two, noise(8));
            co_await b.recv_into(a.id(), two, room.bytes());
            co_await b.recv_into(sb::any_peer, one, room.bytes());
            co_await b.recv_into(sb::any_peer, sb::any_tag, room.bytes());
            co_await b.send(a.id(), one, noise(100));
            co_await a.recv_into(b.id(), one, room.bytes());
        }
        const std::size_t made = allocations - before;
        CHECK(made == 0);
    });
}

}  // namespace test
