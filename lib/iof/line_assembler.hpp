#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include <sideband/core/buffer.hpp>
#include <sideband/core/time.hpp>

namespace sideband::iof {

/// Cuts one source's bytes at line ends, so that lines of different sources cannot mix. It does
/// no I/O. This happens at the source, the only place that can tell a pause from back-pressure.
class line_assembler {
public:
    static constexpr std::size_t longest_line = std::size_t{8} << 20U;

    /// Gives what may be passed on, which may be nothing.
    buffer add(std::string_view read, time_point now) {
        std::size_t ready = read.rfind('\n') + 1;
        if (ready != 0) is_open_ = false;
        is_open_ = is_open_ || (ready == 0 && held_.size() + read.size() > longest_line);
        if (is_open_) ready = read.size();

        buffer passed = ready == 0 ? buffer() : release(read.substr(0, ready));
        if (held_.empty()) held_since_ = now;
        held_ += read.substr(ready);
        last_read_ = now;
        is_cut_by_stdio_ = ready != 0 && is_full_buffer_of_text(read);
        return passed;
    }

    /// When an unfinished line is taken for a prompt or a progress bar, unless more has come.
    [[nodiscard]] time_point deadline() const noexcept {
        if (held_.empty()) return never;
        if (is_cut_by_stdio_) return last_read_ + time_for_next_buffer;
        return std::min(last_read_ + idle_time, held_since_ + longest_hold);
    }

    /// Gives the unfinished line. The rest of it will not be held back.
    buffer flush() {
        is_open_ = is_open_ || !held_.empty();
        return release({});
    }

private:
    static constexpr duration idle_time = std::chrono::milliseconds(200);
    static constexpr duration longest_hold = std::chrono::seconds(1);
    static constexpr duration time_for_next_buffer = std::chrono::minutes(1);

    /// Into a pipe, stdio writes when its buffer fills, which is in the middle of a line. That is
    /// no prompt, though the rest may be long in coming.
    static bool is_full_buffer_of_text(std::string_view read) noexcept {
        constexpr std::size_t block = 4096;
        return read.size() % block == 0 &&
               read.find('\0', read.size() - block) == std::string_view::npos;
    }

    buffer release(std::string_view more) {
        buffer passed;
        passed.reset(held_.size() + more.size(), held_.size() + more.size());
        detail::copy_bytes(detail::copy_bytes(passed.data(), to_bytes(held_)), to_bytes(more));
        held_.clear();
        if (held_.capacity() > 4096) held_.shrink_to_fit();
        return passed;
    }

    std::string held_;
    bool is_open_ = false;  ///< Part of the current line has been passed on.
    bool is_cut_by_stdio_ = false;
    time_point held_since_;
    time_point last_read_;
};

}  // namespace sideband::iof
