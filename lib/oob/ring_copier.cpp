#include <algorithm>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <sideband/oob/ring_copier.hpp>
#include <sideband/oob/ring_layout.hpp>

namespace sideband::oob::ring {
namespace {

/// The reader then has to fetch from main memory, so bypassing must win clearly.
constexpr double bypass_handicap = 1.5;

void copy_past_cache(std::byte* to, bytes_view from) noexcept {
#ifdef __SSE2__
    // NOLINTBEGIN(portability-simd-intrinsics): the standard has no store of this kind.
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(to) % line;
    const std::size_t end = lead + ((from.size() - lead) / line * line);
    for (std::size_t at = lead; at != end; at += line) {
        const auto* const source = reinterpret_cast<const __m128i_u*>(from.data() + at);
#pragma GCC unroll 4
        for (std::size_t part = 0; part < line / sizeof(__m128i); ++part)
            _mm_stream_si128(reinterpret_cast<__m128i*>(to + at) + part,
                             _mm_loadu_si128(source + part));
    }
    // Such stores are outside the memory model. This puts them before every later one.
    _mm_sfence();
    // NOLINTEND(portability-simd-intrinsics)
    detail::copy_bytes(to + end, from.subspan(end));
    from = from.first(lead);
#endif
    detail::copy_bytes(to, from);
}

}  // namespace

std::byte* copier::copy_long(std::byte* to, bytes_view from) noexcept {
    const bool is_trial = count_ < 2 * trials;
    const bool bypasses = is_trial ? count_ >= trials : bypasses_;
    const time_point start = is_trial ? clock_->now() : time_point();
    if (bypasses) {
        copy_past_cache(to, from);
    } else {
        std::memcpy(to, from.data(), from.size());
    }
    if (is_trial) {
        const double cost =
            static_cast<double>((clock_->now() - start).count()) / static_cast<double>(from.size());
        // The least, since an interrupt or a page fault can only add to one.
        double& least = costs_[bypasses ? 1 : 0];
        least = count_ % trials == 0 ? cost : std::min(least, cost);
    }
    if (++count_ == 2 * trials) judge();
    if (count_ >= period_) count_ = 0;
    return to + from.size();
}

void copier::judge() noexcept {
    const bool verdict = costs_[0] > bypass_handicap * costs_[1];
    period_ = verdict == bypasses_ ? std::min(2 * period_, longest_period) : shortest_period;
    bypasses_ = verdict;
}

}  // namespace sideband::oob::ring
