#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include <sideband/core/buffer.hpp>
#include <sideband/core/name.hpp>

namespace sideband {

/// Who sent a message, on which tag, and how many bytes it has.
struct envelope {
    name source;
    sideband::tag tag;
    std::size_t size = 0;

    friend bool operator==(const envelope&, const envelope&) = default;
};

/// A received message, which owns its bytes. Views of them do not follow a move.
class message {
public:
    message() = default;
    message(name source, sideband::tag label, buffer&& contents) noexcept
        : source_(source), tag_(label), contents_(std::move(contents)) {}

    [[nodiscard]] name source() const noexcept { return source_; }
    [[nodiscard]] sideband::tag tag() const noexcept { return tag_; }
    [[nodiscard]] std::size_t size() const noexcept { return contents_.size(); }
    [[nodiscard]] bytes_view bytes() const noexcept { return contents_.bytes(); }
    [[nodiscard]] std::string_view text() const noexcept { return contents_.text(); }

    /// Gives the bytes away, for example to send them on.
    [[nodiscard]] buffer release() && noexcept { return std::move(contents_); }

private:
    name source_;
    sideband::tag tag_;
    buffer contents_;
};

/// A look at a message that stays queued. Its bytes are valid for as long as the preview lives,
/// even if the message is received meanwhile.
class preview {
public:
    preview(name source, sideband::tag label, std::shared_ptr<const buffer> contents) noexcept
        : source_(source), tag_(label), contents_(std::move(contents)) {}

    [[nodiscard]] sideband::envelope envelope() const noexcept { return {source_, tag_, size()}; }
    [[nodiscard]] name source() const noexcept { return source_; }
    [[nodiscard]] sideband::tag tag() const noexcept { return tag_; }
    [[nodiscard]] std::size_t size() const noexcept { return contents_->size(); }
    [[nodiscard]] bytes_view bytes() const noexcept { return contents_->bytes(); }
    [[nodiscard]] std::string_view text() const noexcept { return contents_->text(); }

private:
    name source_;
    sideband::tag tag_;
    std::shared_ptr<const buffer> contents_;
};

}  // namespace sideband
