#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include <sys/mman.h>

#include <sideband/core/buffer.hpp>

namespace sideband::detail {

namespace {

/// glibc hands large blocks back to the kernel as they are freed, so that a stream of large
/// messages spends its time on page faults. It stops doing so for sizes up to the largest that it
/// has seen freed, to a limit of 32 MiB, unless the program has set its own threshold.
bool keep_large_blocks() {
    void* volatile block = std::malloc(std::size_t{31} << 20U);
    std::free(block);
    return true;
}

}  // namespace

void copy_in_pieces(std::byte* to, bytes_view from) noexcept {
    // Not a constant, or the compiler would use the microcode for each piece.
    const volatile std::size_t piece = microcode_copy;
    for (std::size_t at = 0; at < from.size(); at += microcode_copy)
        std::memcpy(to + at, from.data() + at, std::min(from.size() - at, std::size_t{piece}));
}

std::byte* allocate_bytes(std::size_t size) {
    if (size >= std::size_t{64} << 10U) {
        [[maybe_unused]] static const bool is_done = keep_large_blocks();
    }
    constexpr std::size_t huge_page = std::size_t{2} << 20U;
    // Else a string or vector that is unpacked from whole pages comes to lie just past them, and
    // gets an awkward copy.
    const std::size_t gap = size > microcode_copy ? 64 : 0;
    auto* block = static_cast<std::byte*>(::operator new(std::max(size, size + gap)));
    // Blocks this large come fresh from the kernel, and faulting them in a small page at a time
    // costs more than the network does.
    if (size >= 4 * huge_page) {
        const std::size_t lead = huge_page - (reinterpret_cast<std::uintptr_t>(block) % huge_page);
        ::madvise(block + lead, (size - lead) / huge_page * huge_page, MADV_HUGEPAGE);
    }
    return block;
}

}  // namespace sideband::detail
