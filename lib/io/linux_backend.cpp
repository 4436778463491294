#include "linux_backend.hpp"

#include <ctime>

#include <sys/random.h>
#include <unistd.h>

#include <sideband/core/invariant.hpp>

#include "linux_calls.hpp"

namespace sideband::io {

time_point linux_backend::coarse_now() noexcept {
    timespec read{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &read);
    return time_point(std::chrono::seconds(read.tv_sec) + duration(read.tv_nsec));
}

void linux_backend::randomize(writable_bytes bytes) noexcept {
    while (!bytes.empty()) {
        const status got = system_call([&] { return ::getrandom(bytes.data(), bytes.size(), 0); });
        detail::invariant(!got.failed(), "the kernel gives random bytes");
        bytes = bytes.subspan(got.value);
    }
}

std::vector<std::string> linux_backend::environment() {
    std::vector<std::string> entries;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        entries.emplace_back(*entry);
    }
    return entries;
}

void linux_backend::write_log(std::string_view line) noexcept {
    system_call([&] { return ::write(STDERR_FILENO, line.data(), line.size()); });
}

void linux_backend::close(int descriptor) noexcept { ::close(descriptor); }

}  // namespace sideband::io
