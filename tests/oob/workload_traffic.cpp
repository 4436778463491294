#include <algorithm>

#include "oob/workload.hpp"

namespace test {
namespace {

constexpr sb::duration no_limit = sb::duration::max();

/// Cuts `whole` into a few pieces, some of them empty, or into a great many.
template <class Byte>
std::vector<std::span<Byte>> cut(std::span<Byte> whole, dice& chance) {
    std::vector<std::span<Byte>> pieces;
    const std::size_t count = chance.one_in(8) ? 100 : 1 + chance.below(6);
    const std::size_t usual = whole.size() / count;
    while (pieces.size() + 1 < count) {
        pieces.push_back(whole.first(std::min(whole.size(), chance.below((2 * usual) + 1))));
        whole = whole.subspan(pieces.back().size());
    }
    pieces.push_back(whole);
    return pieces;
}

/// Exactly `size` bytes from the heap, so that a sanitizer sees any use beyond or after them.
sb::buffer room_for(std::size_t size) {
    sb::buffer room;
    room.reset(size, size);
    return room;
}

}  // namespace

std::size_t workload::pick_size() {
    if (dice_.one_in(3)) return dice_.below(std::size_t{1} << size_bits_) >> dice_.below(4);
    if (size_bits_ < 20 || !dice_.one_in(8)) return dice_.magnitude(size_bits_);
    // Where one way of sending gives way to the next.
    const std::size_t edge = dice_.among({sb::oob::outbox::copy_limit, mib, 2 * mib});
    return edge - 1 + dice_.below(3);
}

sb::task<> workload::sender(member& self) {
    for (std::size_t i = 0; i < sends_each_; ++i) {
        const sb::name to{1, static_cast<int>(dice_.below(members_.size()))};
        stream& line = stream_of(self.end->id(), to, sb::tag(dice_.below(tags)));
        if (dice_.one_in(4)) {
            co_await post_several(self, line);
        } else {
            co_await send_one(self, line);
        }
        if (dice_.one_in(8)) {
            const sb::result<> flushed = co_await sb::as_result(self.end->flush());
            require(flushed || !is_calm(), "a flush fails only for a loss");
        }
        if (dice_.one_in(4)) co_await sb::sleep_for(dice_.microseconds(14));
    }
}

sb::task<> workload::send_one(member& self, stream& line) {
    const sb::duration limit = dice_.one_in(3) ? dice_.microseconds(13) : no_limit;
    letter& next = write(line, false);
    sb::buffer copy(next.bytes);
    const std::vector<sb::bytes_view> pieces = cut(sb::bytes_view(copy.bytes()), dice_);
    const auto start = [&] {
        switch (dice_.below(5)) {
        case 0: return self.end->send(line.to, line.label, copy.bytes());
        case 1: return self.end->send(line.to, line.label, pieces);
        case 2: return self.end->send(line.to, line.label, std::move(copy));
        case 3: return self.end->enqueue(line.to, line.label, pieces);
        default: return self.end->enqueue(line.to, line.label, copy.bytes());
        }
    };
    if (limit == no_limit) ++line.insistent;
    const sb::result<> outcome = co_await sb::as_result(sb::with_timeout(start(), limit));
    if (limit == no_limit) --line.insistent;
    settle(line, next, outcome);
}

sb::task<> workload::post_several(member& self, stream& line) {
    struct posted {
        letter* sent = nullptr;
        sb::buffer copy;
        sb::send_request request;
    };
    std::vector<posted> batch(1 + dice_.below(5));
    for (posted& each : batch) {
        each.sent = &write(line, dice_.one_in(5));
        each.copy = sb::buffer(each.sent->bytes);
        each.request = self.end->post_send(line.to, line.label, each.copy.bytes());
    }
    co_await sb::sleep_for(dice_.microseconds(12));
    for (posted& each : batch) {
        if (each.sent->is_dropped) {
            each.request = {};
            each.copy = {};
        } else if (dice_.one_in(4) && each.request.cancel()) {
            each.sent->outcome = fate::withdrawn;
        }
    }
    for (posted& each : batch) {
        if (each.sent->is_dropped) continue;
        const sb::result<> outcome = co_await sb::as_result(each.request);
        require(!outcome || each.sent->outcome != fate::withdrawn, "cancel tells the truth");
        settle(line, *each.sent, outcome);
    }
}

workload::letter& workload::write(stream& line, bool is_dropped) {
    const std::size_t size = std::max(pick_size(), is_dropped ? unique_size : 0);
    ++clock_;
    return line.letters.emplace_back(letter{.bytes = noise(size, size < unique_size ? 0 : clock_),
                                            .is_dropped = is_dropped,
                                            .started = clock_});
}

void workload::settle(stream& line, letter& sent, const sb::result<>& outcome) {
    sent.outcome = outcome ? fate::sent : fate::withdrawn;
    sent.ended = ++clock_;
    if (outcome) ++line.sent;
    if (outcome || outcome.code() == sb::errc::timed_out) return;
    require(outcome.code() == sb::errc::cancelled || !is_calm(line), outcome.error().what());
}

sb::task<> workload::receiver(member& self, std::vector<stream*> lines, reach allowed) {
    const auto is_over = [&](const stream* line) {
        return line->is_lost ||
               (member_named(line->from).has_sent_all && line->taken >= line->sent);
    };
    for (std::erase_if(lines, is_over); !lines.empty(); std::erase_if(lines, is_over)) {
        const attempt next = aim_at(*lines[dice_.below(lines.size())], allowed);
        const auto outcome = co_await sb::as_result(receive_once(self, next));
        check_budget(self);
        if (outcome.code() == sb::errc::closed) co_return;
        if (outcome.code() == sb::errc::peer_lost) {
            if (next.from.is_single() && next.label) next.meant_for->is_lost = true;
        } else if (!outcome && outcome.code() != sb::errc::timed_out) {
            throw sb::error(outcome.error());
        }
        // Dawdling lets the budget fill.
        co_await sb::sleep_for(dice_.microseconds(dice_.one_in(8) ? 17 : 8));
    }
}

/// Where a message or the news of a loss is bound to come, it may wait without a limit.
workload::attempt workload::aim_at(stream& line, reach allowed) {
    attempt next{&line, line.from, line.label, dice_.microseconds(14)};
    if (allowed.any_tag && dice_.one_in(2)) next.label = sb::any_tag;
    if (allowed.any_source && dice_.one_in(2)) {
        next.from = dice_.among({sb::any_peer, sb::name{1, sb::any_rank}});
    }
    const bool is_due = is_calm(line) ? line.sent + line.insistent > line.taken
                                      : line.sent > line.taken && next.from.is_single();
    if (is_due && dice_.one_in(2)) next.limit = no_limit;
    return next;
}

sb::task<> workload::receive_once(member& self, attempt next) {
    std::optional<sb::message> got;
    switch (dice_.below(7)) {
    case 0: co_return co_await receive_into(self, next);
    case 1: co_return co_await receive_posted(self, next);
    case 2: co_return co_await receive_persistently(self, next);
    case 3: got = self.end->try_recv(next.from, next.label); break;
    case 4: {
        const sb::preview seen =
            co_await sb::with_timeout(self.end->peek(next.from, next.label), next.limit);
        if (dice_.one_in(3)) break;
        got = self.end->try_recv(seen.source(), seen.tag());
        require(got ? same(got->bytes(), seen.bytes()) : self.plan == ending::closes_early,
                "a peek shows the next message");
        break;
    }
    default: got = co_await sb::with_timeout(self.end->recv(next.from, next.label), next.limit);
    }
    if (got) record(self, next, {got->source(), got->tag(), got->size()}, got->bytes());
}

sb::task<> workload::receive_into(member& self, attempt next) {
    for (std::size_t size = pick_size();;) {
        sb::buffer room = room_for(size);
        const std::vector<sb::writable_bytes> pieces = cut(room.bytes(), dice_);
        const auto got = co_await sb::as_result(
            sb::with_timeout(self.end->recv_into(next.from, next.label, pieces), next.limit));
        if (got.code() != sb::errc::buffer_too_small) {
            co_return record(self, next, *got, room.bytes());
        }
        require(got.error().needed_size() > size, "a message that fits is not refused");
        size = got.error().needed_size();
    }
}

/// Posts a few receives on one stream, and then awaits, cancels or drops each.
sb::task<> workload::receive_posted(member& self, attempt next) {
    struct posted {
        sb::buffer room;
        sb::recv_request request;
    };
    next.from = next.meant_for->from;
    next.label = next.meant_for->label;
    std::vector<posted> batch(1 + dice_.below(3));
    for (posted& each : batch) {
        each.room = room_for(dice_.one_in(4) ? pick_size() : std::size_t{1} << size_bits_);
        each.request = self.end->post_recv(next.from, next.label, each.room.bytes());
    }
    for (posted& each : batch) {
        co_await sb::sleep_for(dice_.microseconds(12));
        if (each.request.done() || dice_.one_in(2)) {
            each.request.cancel();
            const auto got = co_await sb::as_result(each.request);
            if (got) record(self, next, *got, each.room.bytes());
        }
        each.request = {};
        each.room = {};
    }
}

sb::task<> workload::receive_persistently(member& self, attempt next) {
    sb::inbox box = self.end->recv_persistent(next.from, next.label);
    for (std::size_t left = dice_.below(4); left > 0; --left) {
        const sb::message got = co_await sb::with_timeout(box.next(), next.limit);
        record(self, next, {got.source(), got.tag(), got.size()}, got.bytes());
        next.limit = dice_.microseconds(12);
    }
    co_await sb::sleep_for(dice_.microseconds(12));
}

void workload::record(const member& self, const attempt& by, sb::envelope got,
                      sb::bytes_view bytes) {
    require(by.from.contains(got.source) && by.label.value_or(got.tag) == got.tag,
            "a receive takes only what fits it");
    stream& line = stream_of(got.source, self.end->id(), got.tag);
    const auto original = std::ranges::find_if(
        line.letters, [&](const letter& each) { return same(each.bytes, bytes.first(got.size)); });
    require(original != line.letters.end(), "bytes arrive intact");
    line.receipts.push_back({original->bytes, ++clock_, !by.label});
    if (!original->is_dropped) ++line.taken;
    const auto now = static_cast<std::uint64_t>(net_.loop.now().time_since_epoch().count());
    digest_ = (digest_ * 1'000'003) + now + original->started;
}

}  // namespace test
