#include "checksum.hpp"

#include "checksum_wide.hpp"

// One more shared library would add to the start-up time of every rank.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace sideband::cr {

struct running_checksum::state {
    XXH3_state_t hash;
};

std::uint64_t checksum_of(bytes_view bytes) noexcept {
    return XXH3_64bits(bytes.data(), bytes.size());
}

running_checksum::running_checksum() : state_(std::make_unique<state>()) {
    XXH3_64bits_reset(&state_->hash);
}

running_checksum::~running_checksum() = default;

void running_checksum::add(bytes_view bytes) noexcept {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        add_with_wide_vectors(&state_->hash, bytes.data(), bytes.size());
        return;
    }
#endif
    XXH3_64bits_update(&state_->hash, bytes.data(), bytes.size());
}

std::uint64_t running_checksum::value() const noexcept { return XXH3_64bits_digest(&state_->hash); }

}  // namespace sideband::cr
