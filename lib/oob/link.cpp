#include "link.hpp"

#include <array>
#include <chrono>

namespace sideband::oob {
namespace {

constexpr duration rest = std::chrono::milliseconds(1);
constexpr int most_rests = 16;

}  // namespace

link::link(link_ends ends, io::socket socket) noexcept
    : lookahead(ends.in->from()),
      ends_(ends),
      socket_(std::move(socket)),
      writing_(*this, io::interest::write),
      reading_(*this, io::interest::read) {
    ends_.in->begin_connection();
}

link::~link() { link::stop(); }

void link::write_to_socket() noexcept {
    while (!is_drained()) {
        std::array<bytes_view, spans_per_call> spans;
        const io::status written = send(ends_.out->stream().pending(spans));
        if (written.would_block()) {
            if (!writing_.watching()) ends_.loop->start(writing_);
            return;
        }
        broken_ = written.failed();
        if (!broken_) ends_.out->advance(written.value);
        if (writing_.watching()) ends_.loop->schedule(*ends_.carrier);
        const bool turn_is_over = ends_.loop->charge(static_cast<int>(written.value / 4096));
        if (turn_is_over && !is_drained()) {
            ends_.loop->schedule(*ends_.carrier);
            break;
        }
    }
    writing_.stop_watching();
}

task<io::status> link::read_to_end() {
    listen();
    while (!end_) co_await ended_.wait();
    co_return end_->value();
}

void link::read_from_socket() noexcept {
    guarded([this] {
        const io::status got = receive();
        if (got.would_block() || is_stopped()) return;
        if (got.value == 0) {
            end_ = got;
            return stop();
        }
        bytes_read_ += got.value;
        reading_.stop_watching();
        // Behind the tasks that this read has woken.
        ends_.loop->schedule(*this);
    });
}

io::status link::receive() {
    std::array<writable_bytes, spans_per_call> spans;
    decoder& in = *ends_.in;
    const writable_bytes scratch = ends_.scratch->bytes();
    const io::status got = socket_.try_read(in.targets(scratch, spans));
    if (got.value == 0) return got;
    frames = in.commit(scratch, got.value,
                       ends_.scratch->can_lend() ? unclaimed::leave_if_alone : unclaimed::queue);
    if (frames.empty()) return got;
    ends_.scratch->lend();
    has_scratch_ = true;
    in.box().show(*this);
    return got;
}

void link::run() noexcept {
    if (has_scratch_) link::settle();
    if (is_stopped()) return;
    if (!ends_.in->is_reading_ahead()) rests_ = 0;
    if (!should_rest()) return listen();
    from->resting = this;
    ends_.loop->start(*this, ends_.loop->now() + rest);
}

/// While the application takes one large message, the next is best left in its socket, to be copied
/// only once. That must not hold up what anyone is waiting for.
bool link::should_rest() const noexcept {
    const mailbox& box = ends_.in->box();
    return ends_.in->is_reading_ahead() && may_rest() && box.is_filling() && !is_waited_on() &&
           rests_ < most_rests;
}

void link::expire() noexcept {
    ++rests_;
    read_on();
}

void link::read_on() noexcept {
    from->resting = nullptr;
    timer::stop();
    ends_.loop->schedule(*this);
}

void link::settle() noexcept {
    guarded([this] { ends_.in->decode(frames, unclaimed::queue); });
    let_go();
}

void link::let_go() noexcept {
    frames = {};
    ends_.in->box().hide(*this);
    if (std::exchange(has_scratch_, false)) ends_.scratch->give_back();
}

void link::fail(const error& cause) noexcept {
    end_ = cause;
    stop();
}

void link::stop() noexcept {
    if (!end_) end_ = io::status();
    broken_ = true;
    from->resting = nullptr;
    timer::stop();
    let_go();
    reading_.stop_watching();
    writing_.stop_watching();
    ended_.notify_all();
}

}  // namespace sideband::oob
