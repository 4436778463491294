#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <sideband/registry/batch.hpp>

/// The limits beside those of sideband/registry/entry.hpp. Each check throws `limit_exceeded`.
namespace sideband::registry {

inline constexpr std::size_t max_query_keys = std::size_t{1} << 16U;
inline constexpr std::size_t max_trigger_counters = 4096;

/// Of all that one process has in the modex.
inline constexpr std::size_t max_modex_bytes = std::size_t{256} << 20U;

/// Of a batch, of a reply, and of what a watch has yet to take.
inline constexpr std::size_t max_bulk_bytes = std::size_t{1} << 30U;

/// The containers and keys that one request may look at.
inline constexpr std::size_t max_looks = std::size_t{1} << 26U;

/// About the memory that an entry takes beside its text and its value.
inline constexpr std::size_t entry_bookkeeping = 160;

/// "`what` has at most `limit` `unit`, not `amount`".
void check_limit(std::size_t amount, std::size_t limit, std::string_view what,
                 std::string_view unit);
void check_word(std::string_view word, std::string_view what);
void check_value_size(std::size_t size);
void check_batch(const std::vector<operation>& operations);

/// Also throws `invalid_argument` for one that was unpacked, and that no constructor could make.
void check_query(const query& checked);

/// About the memory that each takes.
std::size_t weight_of(const tokens& container) noexcept;
std::size_t weight_of(const tokens& container, std::string_view key, const value& held) noexcept;
inline std::size_t weight_of(const entry& each) noexcept {
    return weight_of(each.container, each.key, each.value);
}

/// What one request may still use of something. By default there is no end to it.
class quota {
public:
    quota() = default;

    /// `units` is such as "bytes of entries".
    quota(std::size_t limit, std::string_view units) noexcept : limit_(limit), units_(units) {}

    void spend(std::size_t amount) {
        if (amount > limit_ - spent_) refuse();
        spent_ += amount;
    }

private:
    [[noreturn]] void refuse() const;

    std::size_t limit_ = SIZE_MAX;
    std::size_t spent_ = 0;
    std::string_view units_;
};

/// Keeps a short request from taking the server's time and memory by selecting much, many times.
struct allowance {
    static allowance for_request(std::size_t reply_bytes) noexcept {
        return {{max_looks, "looks at containers and keys"}, {reply_bytes, "bytes of entries"}};
    }

    quota looks;
    quota reply;
};

}  // namespace sideband::registry
