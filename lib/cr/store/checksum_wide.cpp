// On x86-64 this file alone is compiled for AVX2, so it must define no inline function that another
// file could share.

#include "checksum_wide.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace sideband::cr {

void add_with_wide_vectors(void* state, const void* bytes, std::size_t size) noexcept {
    XXH3_64bits_update(static_cast<XXH3_state_t*>(state), bytes, size);
}

}  // namespace sideband::cr
