#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <sideband/core/buffer.hpp>
#include <sideband/core/name.hpp>

namespace sideband::iof {

/// Numbers from 3 up, but for the very last, are the user's: `stream{7}`.
enum class stream : std::uint32_t { in = 0, out = 1, err = 2 };

/// "stdin", "stdout", "stderr" or the number.
std::string to_string(stream which);

/// One stream or several.
class stream_set {
public:
    stream_set() = default;

    template <std::same_as<stream>... More>
    explicit(false) stream_set(stream first, More... more) : members_{first, more...} {}

    [[nodiscard]] bool contains(stream which) const noexcept;
    [[nodiscard]] const std::vector<stream>& members() const noexcept { return members_; }

    template <class = void>
    auto fields() {
        return std::tie(members_);
    }

private:
    std::vector<stream> members_;
};

stream_set out_and_err();

/// Some bytes of one stream. Copies share them. One with no bytes marks the end of its stream.
///
/// Standard output and error come as whole lines, unless a line is very long or was left unfinished
/// for a while.
class chunk {
public:
    using time_point = std::chrono::system_clock::time_point;

    chunk() = default;
    chunk(name source, iof::stream which, time_point when, buffer&& contents);

    /// The process that wrote it; for input, the set that it is meant for.
    [[nodiscard]] name source() const noexcept { return source_; }
    [[nodiscard]] iof::stream stream() const noexcept { return stream_; }

    /// When it was read from its source.
    [[nodiscard]] time_point time() const noexcept { return when_; }

    [[nodiscard]] bytes_view bytes() const noexcept {
        return contents_ ? contents_->bytes() : bytes_view();
    }
    [[nodiscard]] std::string_view text() const noexcept { return to_text(bytes()); }
    [[nodiscard]] bool is_end() const noexcept { return bytes().empty(); }

private:
    name source_;
    iof::stream stream_ = iof::stream::out;
    time_point when_;
    std::shared_ptr<const buffer> contents_;
};

}  // namespace sideband::iof
