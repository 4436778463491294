#include "remote_peer.hpp"

#include <chrono>

#include <fmt/core.h>

#include <sideband/core/unpack.hpp>
#include <sideband/io/timers.hpp>

#include "reach.hpp"
#include "switchboard.hpp"

namespace sideband::oob {
namespace {

/// A dead process's connection stays open if a child that it forked has a copy.
/// The silence that ends it is counted in steps, so that our own computing does not pass for it.
constexpr duration silence_step = std::chrono::milliseconds(50);
constexpr int silent_steps = 10;

constexpr duration parked_probe_interval = std::chrono::seconds(2);

/// A crowded listener drops callers, so one failed probe proves nothing.
constexpr int probe_tries = 3;
constexpr duration probe_retry_pause = std::chrono::milliseconds(50);

std::size_t beyond(std::uint64_t end, std::uint64_t start) { return end - std::min(end, start); }

}  // namespace

remote_peer::remote_peer(switchboard& board, name id)
    : peer(id, *board.self().loop, false),
      seat(board.limit_for(id)),
      board_(&board),
      decoder_(board.mailbox(), in_, *this),
      tasks_(*board.self().loop, duty::service) {}

remote_peer::~remote_peer() { board_->mailbox().close_account(in_, endpoint_closed()); }

void remote_peer::transmit() noexcept {
    if (phase_ == phase::idle && out_.can_move() && (!leaving_ || out_.has_uncommitted())) {
        phase_ = phase::dialling;
        request();
    }
    if (!link_ || phase_ == phase::lost) return;
    touch();
    link_->write();
    if (leaving_ && !our_last_ && !out_.has_uncommitted()) {
        seal(frame_kind::goodbye);
        link_->write();
    }
    // Only now that its last frame is in, so that our end of stream acknowledges that frame.
    if (their_last_ && link_->is_drained()) link_->stop_sending();
    board_->progress().notify_all();
}

/// From here on, both sides count the connection.
void remote_peer::begin_link(std::uint64_t incarnation) {
    occupy();
    if (generation_++ != 0) return;
    incarnation_ = incarnation;
    board_->roster().meet(id());
    // Even one that only sends must hear if the peer's host goes silent.
    board_->watch_departures(id().job);
    const std::uint64_t credit = board_->mailbox().open_account(in_);
    out_.greet(pack(credit, to_string(board_->contact())));
}

task<> remote_peer::carry(handshake opened) {
    if (phase_ == phase::lost) co_return;
    board_->self().log(log_level::debug, "connected to {}", id());
    phase_ = phase::linked;
    const link_ends ends{board_->self().loop,      &out_, &decoder_,
                         static_cast<peer*>(this), this,  &board_->scratch()};
    link_began_at_ = out_.stream().written();
    link_ = board_->make_link(id(), ends, std::move(opened));
    if (greeted_) open_outbox();
    transmit();

    const result<io::status> end = co_await as_result(link_->read_to_end());
    if (!end) {
        const bool is_ours = end.code() == errc::limit_exceeded;
        lose(fmt::format("{}: {}", is_ours ? "was given up" : "broke the protocol",
                         end.error().what()));
    } else if (their_last_ == frame_kind::goodbye) {
        lose("has left", true);
    } else if (their_last_ && our_last_ == frame_kind::goodbye) {
        lose("was left", true);
    } else if (their_last_ && !end->failed() && !out_.stream().has_output()) {
        end_link();
        if (phase_ == phase::idle) co_await watch_while_parked();
    } else {
        const std::string why =
            end->failed() ? std::generic_category().message(end->error) : "its connection ended";
        lose(reported_end_.value_or("was lost: " + why));
    }
}

/// The connection has been parked, with nothing lost either way.
void remote_peer::end_link() {
    board_->self().log(log_level::debug, "parked the connection to {}", id());
    link_.reset();
    our_last_ = their_last_ = std::nullopt;
    out_.stream().go_on();
    out_.stream().shrink();
    phase_ = phase::idle;
    release();
    if (reported_end_) return lose(*reported_end_);
    board_->self().loop->schedule(*this);
    board_->progress().notify_all();
}

/// With no connection, nothing else would tell that it has gone, or has given us up.
task<> remote_peer::watch_while_parked() {
    if (out_.has_uncommitted()) {
        // It dials when it has an answer to our offer. An empty grant makes us dial instead.
        co_await sleep_for(parked_probe_interval);
        co_return out_.control(frame_kind::credit, {}, std::uint64_t{0});
    }
    if (board_->oversees(id())) co_return;
    for (int misses = 0; misses < probe_tries;) {
        co_await sleep_for(misses == 0 ? parked_probe_interval : probe_retry_pause);
        const contact target{id(), addresses_};
        const auto probe =
            co_await as_result(reach(board_->self(), target, board_->self().patience(false)));
        if (probe && probe->incarnation != incarnation_) break;
        if (probe && probe->standing != answer::proceed) {
            co_return lose(refusal(probe->standing), false);
        }
        misses = probe || probe.code() == errc::timed_out ? 0 : misses + 1;
    }
    lose("is no longer at its address");
}

void remote_peer::notice_departure(std::string_view how) {
    // From our proof on, it may have sent messages behind its verdict.
    if (phase_ < phase::proved) return lose(how);
    if (!std::exchange(reported_end_, how)) tasks_.spawn(lose_when_silent());
}

task<> remote_peer::lose_when_silent() {
    const auto bytes_read = [this] { return link_ ? link_->bytes_read() : 0; };
    for (int silent = 0; silent < silent_steps;) {
        const std::uint64_t before = bytes_read();
        co_await sleep_for(silence_step);
        silent = bytes_read() == before ? silent + 1 : 0;
    }
    lose(reported_end_.value_or(""));
}

void remote_peer::leave() noexcept {
    leaving_ = true;
    transmit();
}

void remote_peer::seal(frame_kind last) {
    our_last_ = last;
    out_.seal(last);
    rise();
}

void remote_peer::evict() { seal(frame_kind::park); }

void remote_peer::open_outbox() {
    if (our_last_) return;
    out_.open();
    // Parking is only safe if either side can dial the other.
    if (!addresses_.empty() && !board_->contact().addresses.empty()) offer_up();
}

void remote_peer::on_greeting(bytes_view greeting) {
    if (std::exchange(greeted_, true)) throw error(errc::protocol_violation, "it greeted twice");
    const auto [credit, theirs] = unpack<std::uint64_t, std::string_view>(greeting);
    if (addresses_.empty()) addresses_ = parse_contact(theirs).addresses;
    out_.on_credit(credit);
    open_outbox();
}

void remote_peer::on_last_frame(frame_kind kind) {
    their_last_ = kind;
    if (kind == frame_kind::park && !our_last_) seal(frame_kind::park);
    if (kind == frame_kind::goodbye) link_->stop();
    board_->self().loop->schedule(*this);
}

std::size_t remote_peer::unwritten_bytes() const noexcept {
    return beyond(out_.messages_end(), out_.stream().written());
}

std::size_t remote_peer::undelivered_bytes() noexcept {
    const std::size_t in_kernel = link_ ? link_->unacknowledged() : 0;
    // The kernel also counts the handshake, and all that earlier links carried has arrived.
    const std::uint64_t arrived =
        std::max<std::uint64_t>(beyond(out_.stream().written(), in_kernel), link_began_at_);
    return out_.uncommitted_bytes() + beyond(out_.messages_end(), arrived);
}

void remote_peer::lose(std::string_view how, bool cleanly) { lose(peer_lost(id(), how), cleanly); }

void remote_peer::lose(const error& cause, bool cleanly) {
    if (std::exchange(phase_, phase::lost) == phase::lost) return;
    // What the transport took counts as sent, unless `close` was waiting for it to arrive.
    std::size_t dropped = unwritten_bytes();
    if (leaving_) dropped = cleanly ? dropped + out_.uncommitted_bytes() : undelivered_bytes();
    if (!leaving_ && out_.has_unfinished()) dropped = 0;  // The failure of those sends will tell.
    if (link_) link_->stop();
    out_.fail_all(cause);
    board_->mailbox().close_account(in_, cause);
    release();
    board_->bury(*this, cause, cleanly, dropped);
}

}  // namespace sideband::oob
