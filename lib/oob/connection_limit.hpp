#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <sideband/core/list.hpp>
#include <sideband/io/loop.hpp>

namespace sideband::oob {

/// Keeps the count of connections within a limit, by making dials wait and by evicting the least
/// recently used.
///
/// Opening or closing one takes the other side's help, and it may be computing. So one that is slow
/// about either stops counting, and holds nobody up. Callers are never kept waiting, since two full
/// endpoints would then wait for each other; they are made up for afterwards.
class connection_limit {
public:
    /// One peer's claim on a connection.
    class seat : public detail::hook<seat>, io::timer {
    public:
        /// Calls `seated`, now or when there is room.
        void request();

        /// Counts a connection that is open, room or not.
        void occupy();

        /// Lets it be evicted; from now on, `touch` marks it as just used.
        void offer_up();
        void touch() noexcept;

        /// Says that it is closing.
        void rise();
        void release();

    protected:
        /// With no limit, it is always seated and never evicted.
        explicit seat(connection_limit* limit) noexcept : limit_(limit) {}
        ~seat() = default;

    private:
        friend connection_limit;

        enum class state : std::uint8_t { none, waiting, held, rising };

        virtual void seated() = 0;

        /// Must call `rise`.
        virtual void evict() = 0;

        void expire() noexcept override { release(); }
        void become(state next) noexcept;

        connection_limit* limit_;
        state state_ = state::none;
    };

    connection_limit(io::loop& loop, int most) noexcept
        : loop_(&loop), most_(static_cast<std::size_t>(most)) {}

    /// Once every seat has been destroyed.
    void forget_seats() noexcept { counts_ = {}; }

private:
    static constexpr duration patience = std::chrono::milliseconds(250);

    std::size_t& count(seat::state of) noexcept { return counts_[static_cast<std::size_t>(of)]; }
    void balance();

    io::loop* loop_;
    std::size_t most_;
    std::array<std::size_t, 4> counts_{};
    detail::list<seat, seat> waiting_;
    detail::list<seat, seat> evictable_;  ///< Least recently used first.
};

}  // namespace sideband::oob
