#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>

#include <sideband/core/buffer.hpp>
#include <sideband/oob/frame.hpp>
#include <sideband/oob/payload.hpp>

namespace sideband::oob {

/// The bytes committed to one peer and not yet written. Most are copies, *staged* so that many
/// frames leave in one write. One frame's payload at a time may be *lent*: left in its sender's
/// memory until it has been written.
class frame_stream {
public:
    /// Offsets from the start of the stream.
    [[nodiscard]] std::uint64_t committed() const noexcept { return committed_; }
    [[nodiscard]] std::uint64_t written() const noexcept { return written_; }

    [[nodiscard]] std::size_t staged_size() const noexcept { return end_ - begin_; }
    [[nodiscard]] const payload* lender() const noexcept { return lender_; }

    /// Whether `pending` has anything to give.
    [[nodiscard]] bool has_output() const noexcept {
        return written_ < std::min(committed_, stop_);
    }

    /// Stages a frame, and gives the place for its payload.
    std::byte* stage(frame_header header) {
        return header.write(extend(header.size + header.length));
    }

    /// Stages an empty grant, as long as it takes to put the next frame's payload on a cache line
    /// of the write. The kernel's copies of aligned memory are otherwise awkward ones (see
    /// `is_awkward_copy`).
    void align_next_payload() {
        constexpr std::size_t line = 64;
        constexpr std::size_t least = sizeof(std::uint64_t);
        const std::size_t end = staged_size() + (2 * frame_header::size) + least;
        const std::size_t length = least + (-end % line);
        std::memset(stage({frame_kind::credit, {}, length}), 0, length);
    }

    /// Commits a frame whose payload is the next bytes of `from`. There must be no lender.
    void lend(frame_header header, payload& from) {
        header.write(extend(header.size));
        lender_ = &from;
        ahead_of_loan_ = staged_size();
        loan_ = header.length;
        committed_ += loan_;
    }

    /// Ends the loan early, by copying what is left of it.
    void repay() {
        committed_ -= loan_;
        extend(loan_);
        std::byte* const gap = staged_.data() + begin_ + ahead_of_loan_;
        std::memmove(gap + loan_, gap, staged_size() - ahead_of_loan_ - loan_);
        lender_->copy_to(gap, loan_);
        lender_ = nullptr;
    }

    /// Holds back whatever is committed from now on, until `go_on`.
    void stop_here() noexcept { stop_ = committed_; }
    void go_on() noexcept { stop_ = unstopped; }

    /// The bytes to write next, as a prefix of `spans`, which has room for three at least.
    std::span<const bytes_view> pending(std::span<bytes_view> spans) noexcept {
        const bytes_view staged = staged_.bytes().subspan(begin_, staged_size());
        const std::size_t due = std::min(committed_, stop_) - written_;
        if (lender_ == nullptr) {
            spans[0] = staged.first(due);
            return spans.first(1);
        }
        std::size_t used = 0;
        if (ahead_of_loan_ != 0) spans[used++] = staged.first(ahead_of_loan_);
        std::size_t listed = loan_;
        used += lender_->upcoming(listed, spans.subspan(used, spans.size() - 2));
        const std::size_t behind = due - ahead_of_loan_ - loan_;
        if (listed == loan_ && behind != 0) spans[used++] = staged.subspan(ahead_of_loan_, behind);
        return spans.first(used);
    }

    /// `size` bytes of what `pending` gave have been written.
    void advance(std::size_t size) noexcept {
        written_ += size;
        if (lender_ != nullptr) {
            const std::size_t ahead = std::min(size, ahead_of_loan_);
            const std::size_t lent = std::min(size - ahead, loan_);
            lender_->skip(lent);
            ahead_of_loan_ -= ahead;
            loan_ -= lent;
            size -= lent;
            if (loan_ == 0) lender_ = nullptr;
        }
        begin_ += size;
        if (begin_ == end_) begin_ = end_ = 0;
    }

    /// Gives back the staging memory, if nothing is in it.
    void shrink() noexcept {
        if (staged_size() == 0) staged_ = buffer();
    }

    void discard() noexcept {
        lender_ = nullptr;
        committed_ = written_;
        begin_ = end_ = 0;
        shrink();
    }

private:
    static constexpr std::uint64_t unstopped = std::numeric_limits<std::uint64_t>::max();

    std::byte* extend(std::size_t size) {
        if (end_ + size > staged_.size()) [[unlikely]]
            make_room(size);
        committed_ += size;
        end_ += size;
        return staged_.data() + end_ - size;
    }

    /// Leaves as much free as is in use, so that moving costs a constant for each byte staged.
    [[gnu::noinline]] void make_room(std::size_t size) {
        const bytes_view kept = staged_.bytes().subspan(begin_, staged_size());
        if (const std::size_t needed = 2 * (kept.size() + size); needed > staged_.size()) {
            buffer larger;
            larger.reset(needed, needed);
            detail::copy_bytes(larger.data(), kept);
            staged_ = std::move(larger);
        } else {
            std::memmove(staged_.data(), kept.data(), kept.size());
        }
        begin_ = 0;
        end_ = kept.size();
    }

    buffer staged_;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
    payload* lender_ = nullptr;
    std::size_t ahead_of_loan_ = 0;  ///< Staged bytes that go out before the lent ones.
    std::size_t loan_ = 0;
    std::uint64_t committed_ = 0;
    std::uint64_t written_ = 0;
    std::uint64_t stop_ = unstopped;
};

}  // namespace sideband::oob
