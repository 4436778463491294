#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>

#include <sideband/core/error.hpp>
#include <sideband/core/invariant.hpp>

namespace sideband {
namespace {

class category final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "sideband"; }

    [[nodiscard]] std::string message(int code) const override {
        switch (static_cast<errc>(code)) {
        case errc::cancelled: return "cancelled";
        case errc::timed_out: return "timed out";
        case errc::peer_lost: return "peer lost";
        case errc::addressee_unknown: return "addressee unknown";
        case errc::unreachable: return "peer unreachable";
        case errc::not_found: return "not found";
        case errc::buffer_too_small: return "buffer too small";
        case errc::wrong_type: return "wrong type";
        case errc::truncated: return "truncated";
        case errc::invalid_argument: return "invalid argument";
        case errc::limit_exceeded: return "limit exceeded";
        case errc::protocol_violation: return "protocol violation";
        case errc::wrong_secret: return "wrong secret";
        case errc::version_mismatch: return "version mismatch";
        case errc::closed: return "closed";
        case errc::not_supported: return "not supported";
        case errc::deadlock: return "deadlock";
        case errc::conflict: return "conflict";
        case errc::overflow: return "overflow";
        case errc::division_by_zero: return "division by zero";
        case errc::overrun: return "overrun";
        }
        return "unknown error";
    }
};

}  // namespace

const std::error_category& error_category() noexcept {
    static const category instance;
    return instance;
}

error system_failure(int number, std::string_view attempt) {
    const std::error_code code(number, std::generic_category());
    return {code, fmt::format("{}: {}", attempt, code.message())};
}

error cancellation(std::string_view what, std::optional<name> peer) {
    return {errc::cancelled, std::string(what) + " was cancelled", peer};
}

void detail::invariant_broken(const char* claim, std::source_location where) noexcept {
    fmt::print(stderr, "sideband: {}:{}: broken invariant: {}\n", where.file_name(), where.line(),
               claim);
    std::abort();
}

error detail::caught_error() {
    try {
        throw;
    } catch (const error& cause) {
        return cause;
    } catch (const std::exception& cause) {
        return {errc::invalid_argument, cause.what()};
    } catch (...) {
        return {errc::invalid_argument, "an exception of an unknown type was thrown"};
    }
}

}  // namespace sideband
