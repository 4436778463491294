#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include <sideband/core/buffer.hpp>

namespace sideband {

/// Read-only bytes that stay valid while this or a copy of it lives. It converts to a span.
class shared_bytes {
public:
    shared_bytes() = default;
    shared_bytes(std::shared_ptr<const void> owner, bytes_view bytes) noexcept
        : owner_(std::move(owner)), bytes_(bytes) {}

    explicit shared_bytes(buffer&& contents);

    /// `part` must lie within these bytes.
    [[nodiscard]] shared_bytes share(bytes_view part) const noexcept { return {owner_, part}; }

    [[nodiscard]] bytes_view bytes() const noexcept { return bytes_; }
    [[nodiscard]] std::string_view text() const noexcept { return to_text(bytes_); }

    [[nodiscard]] const std::byte* data() const noexcept { return bytes_.data(); }
    [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
    [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }
    [[nodiscard]] const std::byte* begin() const noexcept { return data(); }
    [[nodiscard]] const std::byte* end() const noexcept { return data() + size(); }

private:
    std::shared_ptr<const void> owner_;
    bytes_view bytes_;
};

}  // namespace sideband
