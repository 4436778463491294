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
constexpr float bypass_handicap = 1.5;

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

/// For timing only.
void await_stores() noexcept {
#ifdef __SSE2__
    _mm_mfence();  // NOLINT(portability-simd-intrinsics)
#endif
}

}  // namespace

std::byte* copier::copy_long(std::byte* to, bytes_view from) noexcept {
    const auto copy_by = [&](bool bypasses) {
        bypasses ? copy_past_cache(to, from) : static_cast<void>(detail::copy_bytes(to, from));
    };
    if (count_ < costs_.size()) [[unlikely]] {
        await_stores();
        const time_point start = clock_->now();
        copy_by(count_ >= trials);
        await_stores();
        costs_[count_] =
            static_cast<float>((clock_->now() - start).count()) / static_cast<float>(from.size());
    } else {
        copy_by(bypasses_);
    }
    if (++count_ == costs_.size()) judge();
    if (count_ >= period_) count_ = 0;
    return to + from.size();
}

/// By medians, since an interrupt or a page fault spoils one trial.
void copier::judge() noexcept {
    const auto median = [](std::span<float> costs) {
        std::ranges::sort(costs);
        return costs[trials / 2];
    };
    const std::span<float> all = costs_;
    const bool verdict = median(all.first(trials)) > bypass_handicap * median(all.last(trials));
    period_ = verdict == bypasses_ ? std::min(2 * period_, longest_period) : shortest_period;
    bypasses_ = verdict;
}

}  // namespace sideband::oob::ring
