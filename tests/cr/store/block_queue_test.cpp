#include "io/block_queue.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/scratch.hpp"

namespace test {
namespace {

using sb::io::block_queue;

constexpr std::size_t less_than_a_block = 100'000;

/// A write through the page cache is one that io_uring hands to a thread. Gives an exit status.
int write_with_no_threads(int file) noexcept try {
    constexpr uid_t nobody = 65534;
    const rlimit none{};
    // The limit binds all but the system's root, for whom this succeeds.
    [[maybe_unused]] const int refusal = ::setuid(nobody);
    if (::setrlimit(RLIMIT_NPROC, &none) != 0) return 2;
    block_queue blocks(file, sb::io::interest::write, less_than_a_block, true, "cannot write");
    std::ranges::fill(blocks.settle(0), std::byte{'x'});
    blocks.start(0);
    blocks.settle(0);
    return 0;
} catch (const sb::error&) {
    return 1;
}

TEST_CASE("a file is written though the kernel may start no thread for it") {
    const scratch here;
    const std::string path = here.path + "/file";
    const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const pid_t child = ::fork();
    if (child == 0) ::_exit(write_with_no_threads(file));
    ::close(file);
    int status = -1;
    ::waitpid(child, &status, 0);
    CHECK(status == 0);
    CHECK((contents_of(path) == std::string(less_than_a_block, 'x')));
}

}  // namespace
}  // namespace test
