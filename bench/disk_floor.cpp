// The floors of checkpoints.py, with a thread for each rank and no checksum or coordination. It
// prints lines of "NAME SECONDS":
//
//     bench-disk-floor DIRECTORY RANKS BYTES

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.hpp"

namespace {

using bench::checked;
using stopwatch = std::chrono::steady_clock;

constexpr std::size_t transfer_size = std::size_t{32} << 20U;

/// In huge pages, which suit a disk best, and with no page yet to be faulted in.
std::span<char> make_memory(std::size_t size) {
    void* const start =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    checked(start == MAP_FAILED ? -1 : 0, "mmap");
    madvise(start, size, MADV_HUGEPAGE);
    std::uint64_t word = 0;
    std::generate_n(static_cast<std::uint64_t*>(start), size / sizeof word,
                    [&] { return word += 0x9e37'79b9'7f4a'7c15; });
    return {static_cast<char*>(start), size};
}

void move_all(int file, std::span<char> rest, auto call) {
    while (!rest.empty())
        rest = rest.subspan(
            checked(call(file, rest.data(), std::min(rest.size(), transfer_size)), "I/O"));
}

void write_durably(const std::string& path, std::span<char> contents) {
    const int file =
        checked(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_DIRECT, 0600), "open");
    checked(fallocate(file, 0, 0, static_cast<off_t>(contents.size())), "fallocate");
    move_all(file, contents, write);
    checked(fsync(file), "fsync");
    close(file);
}

void read_back(const std::string& path, std::span<char> into) {
    const int file = checked(open(path.c_str(), O_RDONLY | O_DIRECT), "open");
    move_all(file, into, read);
    close(file);
}

/// An idle point must at least learn that no time has passed in which to look for a request.
void time_coarse_clock() {
    constexpr int reads = 20'000'000;
    const stopwatch::time_point start = stopwatch::now();
    timespec now{};
    for (int i = 0; i < reads; ++i) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    fmt::print("clock {}\n",
               std::chrono::duration<double>(stopwatch::now() - start).count() / reads);
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    const int ranks = std::stoi(arguments.at(1));
    const std::size_t bytes = std::stoull(arguments.at(2));

    std::vector<stopwatch::time_point> marks;
    marks.reserve(4);
    std::barrier all(ranks, [&]() noexcept { marks.push_back(stopwatch::now()); });
    const auto run_rank = [&](int rank) {
        const std::string path = fmt::format("{}/floor-{}", arguments[0], rank);
        const std::span<char> state = make_memory(bytes);
        const std::span<char> copy = make_memory(bytes);
        all.arrive_and_wait();
        write_durably(path, state);
        all.arrive_and_wait();
        read_back(path, state);
        all.arrive_and_wait();
        std::memcpy(copy.data(), state.data(), bytes);
        all.arrive_and_wait();
    };
    std::vector<std::jthread> threads;
    threads.reserve(ranks);
    for (int rank = 0; rank < ranks; ++rank) threads.emplace_back(run_rank, rank);
    threads.clear();

    for (std::size_t i = 0; const char* const what : {"write", "read", "copy"}) {
        fmt::print("{} {}\n", what, std::chrono::duration<double>(marks[i + 1] - marks[i]).count());
        ++i;
    }
    time_coarse_clock();
}
