#pragma once

#include <cstddef>

namespace sideband::cr {

/// `XXH3_64bits_update`, which on x86-64 needs AVX2.
void add_with_wide_vectors(void* state, const void* bytes, std::size_t size) noexcept;

}  // namespace sideband::cr
