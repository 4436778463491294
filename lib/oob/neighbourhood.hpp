#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_set>

#include <sideband/io/loop.hpp>
#include <sideband/io/sharing.hpp>

#include "local_link.hpp"

namespace sideband::oob {

/// An endpoint's links on its own host. It makes their cost follow their traffic: only busy links
/// get rings, only full rings grow, idle ones shrink, and only *hot* ones are polled.
class neighbourhood final : io::poller, io::timer {
public:
    neighbourhood(io::loop& loop, io::sharing& sharing, mailbox& box, bool shares_at_once) noexcept
        : loop_(&loop), sharing_(&sharing), box_(&box), shares_at_once_(shares_at_once) {}
    neighbourhood(neighbourhood&&) = delete;
    virtual ~neighbourhood() = default;

    [[nodiscard]] io::sharing& sharing() const noexcept { return *sharing_; }
    [[nodiscard]] bool shares_at_once() const noexcept { return shares_at_once_; }

    void enter(local_link& made) { links_.insert(&made); }
    void leave(local_link& gone) noexcept { links_.erase(&gone); }

    /// How many transfers a link must make on its socket before it gets rings.
    [[nodiscard]] std::size_t transfers_for_rings() const noexcept;

    bool take_zone(std::size_t level) noexcept;
    void give_back_zone(std::size_t level) noexcept { --zones_[level]; }

    /// Polls the link, until it has been quiet for a while.
    void heat(local_link& stirred) noexcept;

private:
    bool poll(time_point now) noexcept override;
    void doze() noexcept override;
    [[nodiscard]] std::size_t breadth() const noexcept override;
    void expire() noexcept override;
    bool can_wait(time_point now) noexcept;
    void cool() noexcept;
    void choose_partner() noexcept;

    io::loop* loop_;
    io::sharing* sharing_;
    mailbox* box_;
    std::unordered_set<local_link*> links_;
    detail::list<local_link, local_link> hot_;
    std::array<std::size_t, ring::levels> zones_{};
    std::uint64_t deliveries_ = 0;
    time_point last_poll_;
    unsigned polls_ = 0;
    bool is_dozing_ = false;
    bool shares_at_once_;
};

}  // namespace sideband::oob
