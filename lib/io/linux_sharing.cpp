#include "linux_sharing.hpp"

#include <cstdint>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "linux_rights.hpp"

namespace sideband::io {
namespace {

std::size_t offset_in_page(const std::byte* place) noexcept {
    return reinterpret_cast<std::uintptr_t>(place) % static_cast<std::size_t>(::getpagesize());
}

}  // namespace

status linux_sharing::create(std::size_t size) noexcept {
    // Passing this limit would raise SIGXFSZ.
    rlimit longest_file{};
    if (::getrlimit(RLIMIT_FSIZE, &longest_file) != 0 || longest_file.rlim_cur < size)
        return {.error = EFBIG};
    scoped_descriptor made(::memfd_create("sideband-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (made.get() < 0 || ::ftruncate(made.get(), static_cast<off_t>(size)) != 0 ||
        ::fcntl(made.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        return {.error = errno};
    }
    return {.value = static_cast<std::size_t>(made.release())};
}

std::shared_ptr<std::byte> linux_sharing::map(int descriptor, std::size_t size) {
    const int seals = ::fcntl(descriptor, F_GET_SEALS);
    struct stat about{};
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(descriptor, &about) != 0 ||
        static_cast<std::size_t>(about.st_size) != size) {
        return nullptr;
    }
    void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (start == MAP_FAILED) return nullptr;
    ::madvise(start, size, MADV_DONTFORK);
    return {static_cast<std::byte*>(start), [size](std::byte* mapped) { ::munmap(mapped, size); }};
}

bool linux_sharing::populate(writable_bytes part) noexcept {
    const std::size_t lead = offset_in_page(part.data());
    return ::madvise(part.data() - lead, lead + part.size(), MADV_POPULATE_WRITE) == 0;
}

void linux_sharing::release(writable_bytes part) noexcept {
    const std::size_t last_in_page = static_cast<std::size_t>(::getpagesize()) - 1;
    std::byte* const begin =
        part.data() + last_in_page - offset_in_page(part.data() + last_in_page);
    std::byte* const end = part.data() + part.size() - offset_in_page(part.data() + part.size());
    if (begin < end) ::madvise(begin, static_cast<std::size_t>(end - begin), MADV_REMOVE);
}

status linux_sharing::send(int socket, std::span<const bytes_view> from, int descriptor) noexcept {
    return rights_message<1>(from).send(socket, {&descriptor, 1});
}

status linux_sharing::receive(int socket, std::span<const writable_bytes> into,
                              int& descriptor) noexcept {
    return rights_message<1>(into).receive(socket, std::span<int, 1>(&descriptor, 1));
}

}  // namespace sideband::io
