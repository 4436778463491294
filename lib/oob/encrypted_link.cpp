#include "encrypted_link.hpp"

#include <algorithm>

namespace sideband::oob {
namespace {

/// TCP passes it down as two packets of just under 64 KiB, with no scrap for a third.
constexpr std::size_t longest_write = 4 * (cipher::longest_text + cipher::overhead);
static_assert(longest_write <= scratch_space::size);

}  // namespace

/// A record is of no use until the last of it has arrived.
std::size_t encrypted_link::unacknowledged() const noexcept {
    const std::size_t in_kernel = link::unacknowledged();
    return in_kernel + std::min(unsent_.size(), trailer_) <= trailer_
               ? 0
               : in_kernel + cipher::longest_text;
}

/// The stream's bytes count as taken only when their records have been, and until then each call
/// is given the same ones again.
io::status encrypted_link::send(std::span<const bytes_view> from) noexcept {
    bytes_view records = unsent_;
    if (records.empty()) {
        const writable_bytes scratch = ends_.scratch->bytes().first(longest_write);
        std::size_t used = 0;
        for (bytes_view text : from) {
            while (!text.empty() && used + cipher::overhead < scratch.size()) {
                const std::size_t room = scratch.size() - used - cipher::overhead;
                const std::size_t size = std::min({text.size(), cipher::longest_text, room});
                ciphers_.out.seal(text.first(size), scratch.data() + used);
                used += size + cipher::overhead;
                const bool has_message =
                    ends_.out->stream().written() + unsent_text_ < ends_.out->messages_end();
                unsent_text_ += size;
                trailer_ = has_message ? 0 : trailer_ + size + cipher::overhead;
                if (has_message) message_text_ = unsent_text_;
                text = text.subspan(size);
            }
        }
        records = scratch.first(used);
    }
    const io::status sent = link::send({&records, 1});
    if (sent.failed() && !sent.would_block()) return sent;
    unsent_ = std::vector(records.begin() + static_cast<std::ptrdiff_t>(sent.value), records.end());
    if (!unsent_.empty() && (message_text_ == 0 || unsent_.size() > trailer_))
        return {.error = EAGAIN};
    const std::size_t taken = unsent_.empty() ? unsent_text_ : message_text_;
    unsent_text_ -= taken;
    message_text_ = 0;
    return {.value = taken};
}

io::status encrypted_link::receive() {
    const writable_bytes scratch = ends_.scratch->bytes();
    const writable_bytes room = scratch.subspan(cut_off_.size());
    const io::status got = socket_.try_read({&room, 1});
    if (got.value == 0) return got;
    detail::copy_bytes(scratch.data(), cut_off_);
    writable_bytes input = scratch.first(cut_off_.size() + got.value);
    for (bytes_view text = ciphers_.in.open(input); !text.empty() && !is_stopped();
         text = ciphers_.in.open(input)) {
        ends_.in->decode(text, unclaimed::queue);
    }
    cut_off_ = std::vector(input.begin(), input.end());
    return got;
}

}  // namespace sideband::oob
