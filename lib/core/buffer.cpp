#include <cstdint>

#include <sys/mman.h>

#include <sideband/core/buffer.hpp>

namespace sideband::detail {

std::byte* allocate_bytes(std::size_t size) {
    constexpr std::size_t huge_page = std::size_t{2} << 20U;
    auto* block = static_cast<std::byte*>(::operator new(size));
    // Blocks this large come fresh from the kernel, and faulting them in a small page at a time
    // costs more than the network does.
    if (size >= 4 * huge_page) {
        const std::size_t lead = huge_page - (reinterpret_cast<std::uintptr_t>(block) % huge_page);
        ::madvise(block + lead, (size - lead) / huge_page * huge_page, MADV_HUGEPAGE);
    }
    return block;
}

}  // namespace sideband::detail
