#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <sideband/io/loop.hpp>

#include "protocol.hpp"
#include "table.hpp"

namespace sideband::registry {

/// A short cut for collectives of a whole job: its ranks meet in shared memory, and the
/// server hears nothing.
///
/// One atomic word decides each collective. Either the last rank counts itself in, and it has
/// succeeded for all; or first some rank tires of polling, or brings something that does not fit,
/// and *refers* it, after which every rank takes it to the server. So waits, deaths, timeouts and
/// mismatches are all still the server's business.
///
/// Collectives use two words, two sets of slots and two annexes in turn. A rank may come here only
/// if its last collective succeeded, which proves that all are done with the one before that.
class board {
public:
    static constexpr int max_ranks = 4096;

    /// Maps the job's board, which the first rank to come creates.
    board(io::loop& loop, const std::string& path, int rank, int size);

    /// Gives the bytes that were brought, or nothing if the collective has been referred. It ends
    /// soon either way, and so ignores cancellation.
    task<std::optional<table>> meet(const arrive_request& arrival);

private:
    /// Small, since in an allgather every rank reads them all.
    static constexpr std::size_t slot_size = 128;
    static constexpr std::size_t cache_line = 64;

    /// For what a slot cannot hold. Those that give bytes have equal shares of it.
    static constexpr std::size_t annex_size = std::size_t{2} << 20U;

    /// A rank polls for the `spin` setting, and as long again for each so many ranks.
    static constexpr int ranks_per_spin = 64;

    /// So that the loop still gets a turn at every eighth.
    static constexpr int steps_per_switch = scheduler::steps_per_check / 8;

    struct tally {
        std::uint32_t number = 0;
        std::uint16_t purpose = 0;  ///< The kind and the root, which all must agree on.
        std::uint16_t count = 0;    ///< Or `referred`.
    };

    static constexpr std::uint16_t referred = 0xffff;

    [[nodiscard]] std::atomic_ref<std::uint64_t> word_for(std::uint64_t number) const noexcept;
    [[nodiscard]] std::byte* slot_for(std::uint64_t number, int rank) const noexcept;
    [[nodiscard]] writable_bytes room_for(const arrive_request& arrival, int rank,
                                          std::size_t size) const noexcept;
    bool count_in(const arrive_request& arrival);
    task<bool> await_rest(std::uint64_t number);
    [[nodiscard]] table collect(const arrive_request& arrival) const;

    io::loop* loop_;
    std::shared_ptr<std::byte> memory_;
    int rank_;
    int size_;
};

}  // namespace sideband::registry
