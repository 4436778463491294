// What every contender shares, so that they differ only in how they move messages.
#pragma once

#include <algorithm>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>

namespace bench {

/// Passes on the result of a call that reports failure through errno, or throws.
template <class Result>
Result checked(Result result, const char* call) {
    if (result < 0) throw std::system_error(errno, std::generic_category(), call);
    return result;
}

enum class pattern : std::uint8_t {
    ping_pong,      ///< Two ranks send to each other in turn.
    busy_pair,      ///< The same, once each of the other ranks has had an exchange with rank 0.
    token_ring,     ///< Each rank passes the one message on to the next.
    many_to_one,    ///< Every other rank streams to rank 0.
    all_to_all,     ///< Every rank streams to every other.
    reversed_tags,  ///< Rank 0 posts a receive per tag (timed too); rank 1 sends the last first.
    barrier,        ///< A batch is one collective call, from here on.
    broadcast,      ///< From rank 0.
    allgather,
};

/// Whether a rank sends only when it has received, but for rank 0, which starts.
inline bool is_relay(pattern which) { return which <= pattern::token_ring; }

inline bool is_collective(pattern which) { return which >= pattern::barrier; }

/// A contender's command line. In one batch, each sender sends each of its targets one window.
struct options {
    bench::pattern pattern;
    int ranks;
    std::size_t size;      ///< Bytes in a message.
    std::size_t window;    ///< Messages in a window, each with a buffer of its own.
    std::size_t batches;   ///< How many to time.
    std::string sender;    ///< The call to send with, where a contender offers a choice.
    std::string receiver;  ///< The call to receive with.
};

inline pattern parse_pattern(std::string_view text) {
    if (text == "ping_pong") return pattern::ping_pong;
    if (text == "busy_pair") return pattern::busy_pair;
    if (text == "token_ring") return pattern::token_ring;
    if (text == "many_to_one") return pattern::many_to_one;
    if (text == "all_to_all") return pattern::all_to_all;
    if (text == "reversed_tags") return pattern::reversed_tags;
    if (text == "barrier") return pattern::barrier;
    if (text == "broadcast") return pattern::broadcast;
    if (text == "allgather") return pattern::allgather;
    throw std::invalid_argument(fmt::format("no such pattern: {}", text));
}

template <class Number>
Number parse_number(std::string_view text, Number least) {
    Number number{};
    auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end() || number < least)
        throw std::invalid_argument(fmt::format("'{}' is not a number from {} up", text, least));
    return number;
}

inline options parse_options(std::span<char*> words) {
    if (words.size() != 5 && words.size() != 7)
        throw std::invalid_argument("expected PATTERN RANKS SIZE WINDOW BATCHES [SENDER RECEIVER]");
    options parsed{.pattern = parse_pattern(words[0]),
                   .ranks = parse_number(words[1], 2),
                   .size = parse_number<std::size_t>(words[2], 0),
                   .window = parse_number<std::size_t>(words[3], 1),
                   .batches = parse_number<std::size_t>(words[4], 1),
                   .sender = words.size() == 7 ? words[5] : "",
                   .receiver = words.size() == 7 ? words[6] : ""};
    bool pairwise =
        parsed.pattern == pattern::ping_pong || parsed.pattern == pattern::reversed_tags;
    if (pairwise && parsed.ranks != 2) throw std::invalid_argument("this pattern takes two ranks");
    bool single = is_relay(parsed.pattern) || is_collective(parsed.pattern);
    if (single && parsed.window != 1)
        throw std::invalid_argument("this pattern takes a window of one");
    return parsed;
}

/// A contender's main(): calls `contender` with the options, and prints what it throws.
inline int run_program(int argc, char** argv, int (*contender)(const options&)) {
    try {
        return contender(parse_options({argv + 1, argv + argc}));
    } catch (const std::exception& error) {
        fmt::print(stderr, "{}: {}\n", argv[0], error.what());
        return 1;
    }
}

/// Tells the driver, in JSON, what some operations cost: in seconds, unless memory is the subject.
inline void print_result(std::size_t operations, double cost) {
    fmt::print("{{\"operations\": {}, \"cost\": {}}}\n", operations, cost);
    checked(std::fflush(stdout), "fflush");
}

/// Confines this thread, and those that it starts, to the rank's share of the allowed cores. A
/// share is two cores if there are enough, so that a contender's I/O thread can have its own.
inline void pin(int rank, int ranks) {
    cpu_set_t set;
    checked(sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
    std::vector<int> cores;
    for (int core = 0; core < CPU_SETSIZE; ++core)
        if (CPU_ISSET(core, &set)) cores.push_back(core);

    std::size_t share = std::clamp<std::size_t>(cores.size() / ranks, 1, 2);
    CPU_ZERO(&set);
    for (std::size_t i = 0; i < share; ++i) CPU_SET(cores[(rank * share + i) % cores.size()], &set);
    checked(sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
}

/// Equal buffers side by side, starting on a page.
class buffers {
public:
    buffers(std::size_t count, std::size_t size) : storage_(count * size + page), size_(size) {
        auto misalignment = reinterpret_cast<std::uintptr_t>(storage_.data()) % page;
        all_ = std::span(storage_).subspan(page - misalignment, count * size);
    }
    buffers(const buffers&) = delete;
    buffers& operator=(const buffers&) = delete;

    std::span<std::byte> operator[](std::size_t slot) { return all_.subspan(slot * size_, size_); }
    std::span<std::byte> all() { return all_; }

private:
    static constexpr std::size_t page = 4096;

    std::vector<std::byte> storage_;
    std::span<std::byte> all_;
    std::size_t size_;
};

/// One rank's part in one measurement: its peers, buffers, payload checks and clock.
///
/// Payloads are stamped with words that depend on sender, sequence number and offset, so a message
/// that is lost, repeated, reordered or damaged is noticed. The warm-up stamps and checks every
/// byte. The timed part does both ends and a word in every 64 KiB, so as not to time the checking.
class trial {
public:
    const options plan;
    const int rank;
    const std::vector<int> sources;  ///< The ranks that send to this one.
    const std::vector<int> targets;  ///< The ranks that this one sends to.
    buffers incoming;                ///< A window for each source.
    buffers outgoing;                ///< One window, which every target gets.

    /// Also pins the calling thread, before the buffers are first touched.
    trial(const options& wanted, int own_rank, int ranks)
        : plan(settle_in(wanted, own_rank, ranks)),
          rank(own_rank),
          sources(ranks_where([this](int other) { return sends(other, rank); })),
          targets(ranks_where([this](int other) { return sends(rank, other); })),
          incoming(sources.size() * plan.window, plan.size),
          outgoing(targets.empty() ? 0 : plan.window, plan.size),
          received_(plan.ranks) {}

    /// Makes the next message, in the given outgoing buffer.
    std::span<const std::byte> compose(std::size_t slot) {
        std::span<std::byte> bytes = outgoing[slot];
        for_each_stamp(rank, sent_++, [&](std::size_t at, std::uint64_t word, std::size_t length) {
            std::memcpy(&bytes[at], &word, length);
        });
        return bytes;
    }

    /// Throws unless `bytes` is the next message that `source` composed.
    void check(int source, std::span<const std::byte> bytes) {
        std::uint64_t number = received_[source]++;
        if (bytes.size() != plan.size) reject(source, number);
        for_each_stamp(source, number, [&](std::size_t at, std::uint64_t word, std::size_t length) {
            if (std::memcmp(&bytes[at], &word, length) != 0) reject(source, number);
        });
    }

    /// Small batches get more, since contenders open and upgrade their links on first use.
    std::size_t warm_up_batches() const {
        return plan.batches / 8 + (plan.size * plan.window <= 64 * 1024 ? 16 : 1);
    }

    /// To be called after the warm-up and a barrier.
    void start_clock() {
        stamp_stride_ = 64 * 1024;
        started_ = std::chrono::steady_clock::now();
    }

    /// To be called after the timed batches and a barrier. Rank 0 prints the result.
    void report() const {
        std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started_;
        for (int source : sources)
            if (received_[source] != (warm_up_batches() + plan.batches) * plan.window)
                throw std::runtime_error(fmt::format("wrong message count from rank {}", source));
        if (rank != 0) return;

        std::size_t flows = 0;
        for (int from = 0; from < plan.ranks; ++from)
            for (int to = 0; to < plan.ranks; ++to) flows += sends(from, to) ? 1 : 0;
        std::size_t in_a_batch = is_collective(plan.pattern) ? 1 : flows * plan.window;
        print_result(in_a_batch * plan.batches, elapsed.count());
    }

    /// The whole measurement, for a contender whose calls block.
    void measure(auto run_batch, auto barrier) {
        for (std::size_t i = 0; i < warm_up_batches(); ++i) run_batch();
        barrier();
        start_clock();
        for (std::size_t i = 0; i < plan.batches; ++i) run_batch();
        barrier();
        report();
    }

private:
    static options settle_in(const options& wanted, int rank, int ranks) {
        if (ranks != wanted.ranks)
            throw std::runtime_error(fmt::format("{} ranks started, not {}", ranks, wanted.ranks));
        // A rank that spins must not outlive a launcher that was stopped for taking too long.
        checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
        pin(rank, ranks);
        return wanted;
    }

    [[noreturn]] static void reject(int source, std::uint64_t number) {
        throw std::runtime_error(fmt::format("message {} from rank {} is wrong", number, source));
    }

    bool sends(int from, int to) const {
        if (plan.pattern == pattern::barrier) return false;
        if (plan.pattern == pattern::broadcast) return from == 0 && to != 0;
        if (plan.pattern == pattern::allgather) return true;
        if (plan.pattern == pattern::busy_pair) return from + to == 1;
        if (is_relay(plan.pattern)) return to == (from + 1) % plan.ranks;
        return from != to && (plan.pattern == pattern::all_to_all || to == 0);
    }

    template <class Predicate>
    std::vector<int> ranks_where(Predicate wanted) const {
        std::vector<int> found;
        for (int other = 0; other < plan.ranks; ++other)
            if (wanted(other)) found.push_back(other);
        return found;
    }

    void for_each_stamp(int sender, std::uint64_t number, auto visit) const {
        // Multiplying by an odd constant spreads a small difference over all of a word's bytes.
        constexpr std::uint64_t scramble = 0x9e3779b97f4a7c15;
        constexpr std::size_t word = sizeof(std::uint64_t);
        const std::uint64_t seed = ((number + 1) * plan.ranks + sender) * scramble;
        auto stamp = [&](std::size_t at, std::size_t length) {
            visit(at, (seed + at) * scramble, length);
        };

        const std::size_t whole = plan.size / word * word;
        for (std::size_t at = 0; at + word < whole; at += stamp_stride_) stamp(at, word);
        if (whole > 0) stamp(whole - word, word);
        if (whole < plan.size) stamp(whole, plan.size % word);
    }

    std::vector<std::uint64_t> received_;
    std::uint64_t sent_ = 0;
    std::size_t stamp_stride_ = sizeof(std::uint64_t);
    std::chrono::steady_clock::time_point started_;
};

}  // namespace bench
