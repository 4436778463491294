// The small programs around the launch and output rows. Like `true` and `cat`, they load no library
// but libc, so that the time taken is the launcher's.
//
//   spawn RANKS PROGRAM...  The floor: starts the ranks in turn on its own streams, and reaps them.
//   print SIZE LINES        Writes lines of SIZE bytes, made of a symbol that tells the rank.
//   expect SIZE LINES       Fails unless its input is what `print` writes as the same rank.
#include "plain.hpp"

#include <cstring>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

using bench::require;

constexpr std::size_t block_bytes = 64 * 1024;

void spawn(std::size_t ranks, char** command) {
    for (std::size_t rank = 0; rank < ranks; ++rank) {
        char number[24];
        std::snprintf(number, sizeof number, "%zu", rank);
        require(setenv("PMI_RANK", number, 1) == 0, "setenv");
        require(posix_spawnp(nullptr, command[0], nullptr, nullptr, command, environ) == 0,
                "starting a rank");
    }
    for (int status = 0; wait(&status) > 0;) require(status == 0, "a rank");
}

std::size_t own_rank() {
    for (const char* variable : {"SIDEBAND_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"})
        if (const char* rank = std::getenv(variable)) return bench::number(rank);
    return 0;
}

/// Offers `move` the rank's text until it has taken it all. As with any buffered output, a block
/// ends wherever it is full, mostly within a line.
void move_text(std::size_t size, std::size_t lines, auto move) {
    require(size >= 2 && size <= block_bytes, "fitting a line in a block");
    static char text[2 * block_bytes];
    std::memset(text, '#' + static_cast<int>(own_rank()), sizeof text);
    for (std::size_t end = size; end <= sizeof text; end += size) text[end - 1] = '\n';

    for (std::size_t done = 0, total = size * lines; done < total;) {
        ssize_t moved = move(text + done % size, std::min(block_bytes, total - done));
        require(moved > 0, "moving the whole text");
        done += moved;
    }
}

void print(std::size_t size, std::size_t lines) {
    move_text(size, lines, [](const char* text, std::size_t bytes) {
        return write(STDOUT_FILENO, text, bytes);
    });
}

void expect(std::size_t size, std::size_t lines) {
    static char input[block_bytes];
    move_text(size, lines, [](const char* text, std::size_t bytes) {
        ssize_t got = read(STDIN_FILENO, input, bytes);
        require(got <= 0 || std::memcmp(input, text, got) == 0, "comparing the input");
        return got;
    });
    require(read(STDIN_FILENO, input, 1) == 0, "finding the end of the input");
}

}  // namespace

int main(int argc, char** argv) {
    std::string_view job = argc >= 4 ? argv[1] : "";
    require(job == "spawn" || job == "print" || job == "expect", "reading the arguments");
    if (job == "spawn") spawn(bench::number(argv[2]), argv + 3);
    if (job == "print") print(bench::number(argv[2]), bench::number(argv[3]));
    if (job == "expect") expect(bench::number(argv[2]), bench::number(argv[3]));
}
