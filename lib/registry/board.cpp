#include "board.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include <sideband/core/endian.hpp>
#include <sideband/io/host.hpp>

// A rank fills its slot and then counts itself in with a release. Every change to the word is a
// read-modify-write, so whoever acquires the full count has synchronised with them all.

namespace sideband::registry {

static_assert(std::atomic_ref<std::uint64_t>::is_always_lock_free, "processes share no locks");

board::board(io::loop& loop, const std::string& path, int rank, int size)
    : loop_(&loop),
      memory_(loop.backend().host().share_file(
          path, 2 * (cache_line + (static_cast<std::size_t>(size) * slot_size) + annex_size))),
      rank_(rank),
      size_(size) {}

std::atomic_ref<std::uint64_t> board::word_for(std::uint64_t number) const noexcept {
    return std::atomic_ref(
        *reinterpret_cast<std::uint64_t*>(memory_.get() + (number % 2 * cache_line)));
}

std::byte* board::slot_for(std::uint64_t number, int rank) const noexcept {
    return memory_.get() + (2 * cache_line) + (((number % 2 * size_) + rank) * slot_size);
}

/// Where `size` bytes of `rank` go. It is shorter if they do not fit.
writable_bytes board::room_for(const arrive_request& arrival, int rank,
                               std::size_t size) const noexcept {
    const writable_bytes slot(slot_for(arrival.number, rank), slot_size);
    if (size <= slot_size - sizeof(std::uint64_t)) return slot.subspan(sizeof(std::uint64_t), size);
    std::byte* const annex = slot_for(1, size_) + (arrival.number % 2 * annex_size);
    if (arrival.kind == collective::broadcast) return {annex, std::min(size, annex_size)};
    const std::size_t share = annex_size / size_ / cache_line * cache_line;
    return {annex + (rank * share), std::min(size, share)};
}

task<std::optional<table>> board::meet(const arrive_request& arrival) {
    if (!count_in(arrival)) co_return std::nullopt;
    const bool has_met = co_await shield(await_rest(arrival.number));
    if (!has_met) co_return std::nullopt;
    co_return collect(arrival);
}

/// False if the collective is referred, by now.
bool board::count_in(const arrive_request& arrival) {
    const bytes_view bytes = arrival.contribution.bytes();
    const writable_bytes room = room_for(arrival, rank_, bytes.size());
    const bool fits = arrival.kind != collective::fence && room.size() == bytes.size();
    if (fits && gives_bytes(arrival, rank_)) {
        detail::store_little(slot_for(arrival.number, rank_), std::uint64_t{bytes.size()});
        detail::copy_bytes(room.data(), bytes);
    }
    const tally first{
        static_cast<std::uint32_t>(arrival.number),
        static_cast<std::uint16_t>((static_cast<int>(arrival.kind) * max_ranks) + arrival.root), 0};
    const auto word = word_for(arrival.number);
    for (std::uint64_t seen = word.load(std::memory_order_relaxed);;) {
        auto next = std::bit_cast<tally>(seen);
        // Others can have gone on without us only by way of the server.
        if (static_cast<std::int32_t>(next.number - first.number) > 0) return false;
        if (next.number != first.number) next = first;
        const bool counts = fits && next.count != referred && next.purpose == first.purpose;
        next.count = counts ? next.count + 1 : referred;
        if (word.compare_exchange_weak(seen, std::bit_cast<std::uint64_t>(next),
                                       std::memory_order_acq_rel))
            return counts;
    }
}

/// Polls for as long as ranks keep coming. False if the collective is referred instead.
task<bool> board::await_rest(std::uint64_t number) {
    const auto word = word_for(number);
    // The server lets a large job go in spurts. If we tired between those, one referral would lead
    // to the next.
    const int spins = 1 + (size_ / ranks_per_spin);
    std::uint64_t last_seen = 0;
    time_point quiet_since;
    for (int quiet_polls = 0;; ++quiet_polls) {
        std::uint64_t seen = word.load(std::memory_order_acquire);
        auto state = std::bit_cast<tally>(seen);
        if (state.count == size_ || state.count == referred) co_return state.count == size_;
        if (std::exchange(last_seen, seen) != seen) quiet_polls = 0;
        if (quiet_polls == 1) quiet_since = loop_->now();
        // On a crowded host one poll can take that long, and says little.
        if (quiet_polls > 2 && (loop_->now() - quiet_since) / spins > *loop_->settings().spin) {
            state.count = referred;
            word.compare_exchange_strong(seen, std::bit_cast<std::uint64_t>(state),
                                         std::memory_order_acq_rel);
            continue;
        }
        if (loop_->is_crowded()) {
            loop_->backend().host().yield_processor();
            // After a switch all memory is cold, and a turn of the loop touches much of it.
            if (quiet_polls == 0 && !loop_->has_work() && !loop_->charge(steps_per_switch))
                continue;
        }
        co_await yield();
    }
}

table board::collect(const arrive_request& arrival) const {
    std::vector<table::row> rows;
    if (arrival.kind == collective::allgather) rows.reserve(static_cast<std::size_t>(size_));
    for (int rank = 0; rank < size_ && arrival.kind != collective::barrier; ++rank) {
        if (!gives_bytes(arrival, rank)) continue;
        const auto size = detail::load_little<std::uint64_t>(slot_for(arrival.number, rank));
        rows.push_back({.rank = rank, .value = room_for(arrival, rank, size)});
    }
    return table(shared_bytes(table::build(rows)));
}

}  // namespace sideband::registry
