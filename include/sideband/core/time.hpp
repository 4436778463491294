#pragma once

#include <algorithm>
#include <chrono>
#include <string>

namespace sideband {

using duration = std::chrono::nanoseconds;
using time_point = std::chrono::time_point<std::chrono::steady_clock, duration>;

/// The time left until this is no limit, to `to_duration` and so to `with_timeout`.
inline constexpr time_point never = time_point::max();

/// Any chrono duration as ours. It saturates, so `hours::max()` means "no limit" as intended.
template <class Rep, class Period>
constexpr duration to_duration(std::chrono::duration<Rep, Period> span) noexcept {
    using seconds = std::chrono::duration<double>;
    if (span <= span.zero()) return duration::zero();
    if (seconds(span) >= seconds(duration::max() / 2)) return duration::max();
    return std::chrono::ceil<duration>(span);
}

constexpr time_point later_by(time_point start, duration span) noexcept {
    return start + std::min(span, never - start);
}

/// Such as "250ms" or "1.5s", which the settings can read back.
std::string format_duration(duration span);

}  // namespace sideband
