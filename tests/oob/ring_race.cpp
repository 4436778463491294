// A ring between two threads, for ThreadSanitizer. A side that finds nothing to do sleeps at once,
// so a lost wake-up hangs the run, and is reported. Then a ring's ends are fed garbage.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <sideband/oob/ring_writer.hpp>

#include "oob/ring_reader.hpp"

namespace {

namespace sb = sideband;
namespace ring = sb::oob::ring;

constexpr auto way = ring::direction::to_maker;

void require(bool holds, const char* promise) {
    if (holds) return;
    static_cast<void>(std::fprintf(stderr, "not so: %s\n", promise));
    std::_Exit(1);
}

class bell {
public:
    bell() = default;
    bell(bell&&) = delete;
    ~bell() { ::close(descriptor_); }

    void ring() const { ::eventfd_write(descriptor_, 1); }

    void await() const {
        pollfd wanted{descriptor_, POLLIN, 0};
        require(::poll(&wanted, 1, 20'000) == 1, "a sleeper is woken");
        eventfd_t count = 0;
        ::eventfd_read(descriptor_, &count);
    }

private:
    int descriptor_ = ::eventfd(0, 0);
};

struct alignas(ring::line) memory {
    std::array<std::byte, ring::memory_size> bytes{};
};

struct keeper final : ring::writer::owner {
    bool grant(std::size_t level, sb::writable_bytes /*memory*/) noexcept override {
        reached = std::max(reached, std::min(level, highest));
        return level <= highest;
    }
    void reclaim(std::size_t /*level*/, sb::writable_bytes /*memory*/) noexcept override {
        ++reclaimed;
    }
    void wake_reader() noexcept override { for_reader.ring(); }
    sb::time_point now() noexcept override { return std::chrono::steady_clock::now(); }

    bell for_reader;
    bell for_writer;
    std::size_t highest = 0;
    std::size_t reached = 0;
    std::size_t reclaimed = 0;
};

/// Words that are, by turns, each header that the reader will soon await.
class decoy_stream {
public:
    static void fill(sb::writable_bytes bytes, std::uint32_t record) {
        for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::uint64_t)) {
            const auto ahead = static_cast<std::uint32_t>(at / ring::line % 64);
            const std::uint64_t word = ring::stamp{(2 * (record + ahead)) + 1, 8}.bits();
            std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
        }
    }

    explicit decoy_stream(unsigned seed, std::size_t longest) : random_(seed), longest_(longest) {}

    sb::bytes_view next() {
        const std::size_t bound = random_() % 4 == 0 ? longest_ : 200;
        bytes_.resize(1 + (random_() % bound));
        fill(bytes_, records_++);
        return bytes_;
    }

private:
    std::minstd_rand random_;
    std::size_t longest_;
    std::vector<std::byte> bytes_;
    std::uint32_t records_ = 0;
};

void read_all(ring::reader from, const keeper& bells, decoy_stream expected, int records) {
    while (records != 0) {
        const sb::bytes_view got = from.next();
        require(!from.is_corrupt(), "a sound ring is not called corrupt");
        if (got.empty()) {
            if (from.finds_writer_waiting(true)) bells.for_writer.ring();
            if (from.doze()) bells.for_reader.await();
            from.stir();
            continue;
        }
        const sb::bytes_view wanted = expected.next();
        require(
            got.size() == wanted.size() && std::memcmp(got.data(), wanted.data(), got.size()) == 0,
            "records arrive whole and in order");
        from.consume();
        --records;
    }
}

void race(unsigned seed, std::size_t highest_level, int records) {
    const auto shared = std::make_unique<memory>();
    keeper owner;
    owner.highest = highest_level;
    const std::size_t longest =
        std::min<std::size_t>(ring::zone_sizes[highest_level] / 4, ring::writer::usual_record);
    decoy_stream source(seed, longest);
    ring::writer to(shared->bytes.data(), way, owner);
    std::jthread reader(read_all, ring::reader(shared->bytes.data(), way), std::cref(owner), source,
                        records);
    std::minstd_rand random(seed);
    for (int sent = 0; sent < records; ++sent) {
        const sb::bytes_view bytes = source.next();
        std::byte* place = to.reserve(bytes.size());
        for (; place == nullptr; place = to.reserve(bytes.size())) {
            require(!to.is_corrupt(), "a sound ring is not called corrupt");
            to.publish();
            if (to.doze()) owner.for_writer.await();
        }
        to.copy(place, bytes);
        to.commit(bytes.size());
        if (random() % 3 == 0) to.publish();
        if (sent % 5000 != 4999) continue;
        to.publish();
        while (to.level() != 0) to.shrink_if_idle();
    }
    to.publish();
    require((owner.reached == 0) == (highest_level == 0), "a full ring grows if it may");
    require((owner.reclaimed == 0) == (highest_level == 0), "an idle ring shrinks");
}

/// Says whether either end noticed. Under AddressSanitizer, this shows that neither strays.
bool survives_garbage(unsigned seed) {
    const auto shared = std::make_unique<memory>();
    keeper owner;
    owner.highest = 1;
    ring::writer to(shared->bytes.data(), way, owner);
    ring::reader from(shared->bytes.data(), way);
    std::mt19937_64 random(seed);
    for (std::uint32_t step = 0; step < 2000 && !to.is_corrupt() && !from.is_corrupt(); ++step) {
        const std::size_t size = 1 + (random() % 400);
        if (std::byte* place = to.reserve(size)) {
            std::memset(place, 1, size);
            to.commit(size);
            to.publish();
        }
        // The right serial number with a wrong value is the hardest case.
        const std::size_t at = random() % 64 * ring::line;
        const auto value = static_cast<std::uint32_t>(random() >> (32 + (random() % 2 * 9)));
        std::memcpy(&shared->bytes.at(at + (random() % 8 == 0 ? 4 : 0)), &value, sizeof value);
        const sb::bytes_view got = from.next();
        if (got.empty()) {
            from.doze();
            continue;
        }
        require(got.data() + got.size() <= shared->bytes.data() + ring::memory_size,
                "a record lies within the memory");
        from.consume();
    }
    return to.is_corrupt() || from.is_corrupt();
}

}  // namespace

int main() {
    for (unsigned level = 0; level < ring::levels; ++level) race(level + 1, level, 20'000);
    for (unsigned seed = 1; seed <= 30; ++seed)
        require(survives_garbage(seed), "garbage is noticed");
}
