#include "link.hpp"

#include <array>

namespace sideband::oob {

// Few enough to be cheap to set up for each call, and enough for a write to be worth its cost.
constexpr std::size_t max_spans = 16;

void link::attempt() noexcept {
    while (!is_drained()) {
        std::array<bytes_view, max_spans> spans;
        const io::status written = socket_.try_write(out_->stream().pending(spans));
        if (written.would_block()) {
            if (!watching()) loop_->start(*this);
            return;
        }
        broken_ = written.failed();
        if (!broken_) out_->advance(written.value);
        if (watching()) loop_->schedule(*carrier_);
        const bool turn_is_over = loop_->charge(static_cast<int>(written.value / 4096));
        if (turn_is_over && !is_drained()) {
            loop_->schedule(*carrier_);
            break;
        }
    }
    stop_watching();
}

io::status link::read() {
    std::array<writable_bytes, max_spans> spans;
    const io::status got = socket_.try_read(in_->targets(spans));
    if (got.value != 0) {
        bytes_read_ += got.value;
        in_->commit(got.value);
    }
    return got;
}

}  // namespace sideband::oob
