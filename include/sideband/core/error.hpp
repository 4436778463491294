#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include <sideband/core/name.hpp>

namespace sideband {

/// Why an operation failed. The values travel in replies, so new ones go at the end.
enum class errc : std::uint8_t {
    cancelled = 1,
    timed_out,
    peer_lost,          ///< The peer left, died or broke the protocol.
    addressee_unknown,  ///< No address is known for the name.
    unreachable,        ///< None of the peer's addresses led to it.
    not_found,
    buffer_too_small,  ///< See `error::needed_size`.
    wrong_type,        ///< Packed bytes hold something other than what was asked for.
    truncated,         ///< Packed bytes end too soon.
    invalid_argument,
    limit_exceeded,
    protocol_violation,
    wrong_secret,
    version_mismatch,
    closed,  ///< The endpoint or stream was closed on this side.
    not_supported,
    deadlock,  ///< Every task is waiting, and nothing could wake one.
    conflict,  ///< What is there is not what the request expected.
    overflow,
    division_by_zero,
    overrun,  ///< A watch fell too far behind.
};

const std::error_category& error_category() noexcept;

inline std::error_code make_error_code(errc code) noexcept {
    return {static_cast<int>(code), error_category()};
}

}  // namespace sideband

template <>
struct std::is_error_code_enum<sideband::errc> : std::true_type {};

namespace sideband {

/// What a failed await throws. `code()` compares with `errc` or, for the system's own failures,
/// with `std::errc`; `what()` names the peer, host or path.
class error : public std::runtime_error {
public:
    error(std::error_code code, const std::string& text, std::optional<name> peer = std::nullopt,
          std::size_t needed_size = 0)
        : std::runtime_error(text), code_(code), peer_(peer), needed_size_(needed_size) {}

    [[nodiscard]] std::error_code code() const noexcept { return code_; }

    /// The process that the failure concerns, if one does.
    [[nodiscard]] std::optional<name> peer() const noexcept { return peer_; }

    /// With `buffer_too_small`, the size of the message that did not fit.
    [[nodiscard]] std::size_t needed_size() const noexcept { return needed_size_; }

private:
    std::error_code code_;
    std::optional<name> peer_;
    std::size_t needed_size_;
};

/// "`attempt`: what the system says of `number`", for an errno value.
error system_failure(int number, std::string_view attempt);

/// "`what` was cancelled".
error cancellation(std::string_view what, std::optional<name> peer = std::nullopt);

namespace detail {

/// Inside a handler: whatever was thrown, as an `error`. Users' code may throw anything.
error caught_error();

}  // namespace detail
}  // namespace sideband
