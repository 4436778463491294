#include "neighbourhood.hpp"

#include <algorithm>
#include <chrono>

namespace sideband::oob {
namespace {

/// With more neighbours than this, rings for them all would take megabytes.
constexpr std::size_t many_neighbours = 128;

/// What all the processes of a host may put into rings of each size. A process with N neighbours
/// takes it that there are N like itself; but it may always have one ring of each size.
constexpr std::array<std::size_t, ring::levels> host_allowance{0, 512U << 20U, 128U << 20U,
                                                               256U << 20U};

/// More large rings than this overflow a core's cache together, which is all that the largest size
/// is for.
constexpr std::size_t few_streams = 2;

/// Each link moves some of what it holds to the queue at intervals. Together they must move less
/// than the application takes, or the queue outgrows the cache.
constexpr int links_per_patience = 16;

constexpr duration shrink_interval = std::chrono::milliseconds(250);

/// After this long, other work has had the core's cache, and the links' trips to memory are best
/// overlapped. Any sooner, fetching ahead only takes lines from a writer that is about to use them.
constexpr duration time_to_go_cold = std::chrono::microseconds(100);

/// Ten times what it costs to poll a link that has gone cold.
constexpr duration poll_interval_per_link = std::chrono::microseconds(3);

/// Waking a link through its socket costs about as much as polling it this often.
constexpr unsigned polls_to_cool = 1024;

}  // namespace

/// The greetings are two. Rings cost less to set up than the connection did, so a third exchange
/// is reason enough, unless there are many links.
std::size_t neighbourhood::transfers_for_rings() const noexcept {
    return links_.size() <= many_neighbours ? 6 : 32;
}

bool neighbourhood::take_zone(std::size_t level) noexcept {
    const std::size_t share = host_allowance[level] / ring::zone_sizes[level] / links_.size();
    if (zones_[level] >= std::max<std::size_t>(share, 1)) return false;
    if (level == ring::levels - 1 && zones_[level - 1] > few_streams) return false;
    ++zones_[level];
    if (!running()) loop_->start(*this, loop_->now() + shrink_interval);
    return true;
}

void neighbourhood::expire() noexcept {
    bool any_is_grown = false;
    for (local_link* each : links_) any_is_grown = each->shrink_if_idle() || any_is_grown;
    if (any_is_grown) loop_->start(*this, loop_->now() + shrink_interval);
}

void neighbourhood::heat(local_link& stirred) noexcept {
    // Those that were hot when the loop slept are likely to be heard from too.
    if (std::exchange(is_dozing_, false)) hot_.for_each([](local_link& each) { each.stir(); });
    stirred.stir();
    if (!stirred.hook<local_link>::linked()) hot_.push_back(stirred);
    loop_->start(static_cast<io::poller&>(*this));
    choose_partner();
}

void neighbourhood::choose_partner() noexcept {
    const bool is_sole = !hot_.empty() && hot_.front() == hot_.back();
    box_->set_partner(is_sole && *loop_->settings().spin != duration::zero()
                          ? hot_.front()->as_partner()
                          : nullptr);
}

/// Looking at a crowd must not take most of the time of an application that has messages in hand.
bool neighbourhood::can_wait(time_point now) noexcept {
    if (!box_->has_lookahead() || box_->is_awaited() || deliveries_ == box_->deliveries() ||
        now - last_poll_ >= static_cast<int>(links_.size()) * poll_interval_per_link) {
        return false;
    }
    deliveries_ = box_->deliveries();
    return true;
}

bool neighbourhood::poll(time_point now) noexcept {
    if (can_wait(now)) return false;
    // Whatever is found may have come just after the last poll.
    const time_point earliest = std::exchange(last_poll_, now);
    if (now - earliest > time_to_go_cold)
        hot_.for_each([](const local_link& each) { each.prefetch(); });
    bool moved = false;
    int holders = 0;
    hot_.for_each([&](local_link& each) {
        moved = each.poll(earliest) || moved;
        holders += each.holds_frames() ? 1 : 0;
    });
    const bool is_receiving = std::exchange(deliveries_, box_->deliveries()) != box_->deliveries();
    if (box_->has_lookahead()) {
        const int patience = 1 + (holders / links_per_patience);
        hot_.for_each(
            [&](local_link& each) { moved = each.review(now, is_receiving, patience) || moved; });
    }
    if (++polls_ % polls_to_cool == 0) [[unlikely]]
        cool();
    return moved;
}

void neighbourhood::cool() noexcept {
    hot_.for_each([this](local_link& each) {
        if (!each.has_been_quiet() || hot_.front() == hot_.back()) return;
        each.doze() ? each.hook<local_link>::unlink() : each.stir();
    });
    choose_partner();
}

void neighbourhood::doze() noexcept {
    bool is_quiet = true;
    hot_.for_each([&](local_link& each) { is_quiet = each.doze() && is_quiet; });
    if (!is_quiet) return hot_.for_each([](local_link& each) { each.stir(); });
    is_dozing_ = true;
    box_->set_partner(nullptr);
    poller::unlink();
}

std::size_t neighbourhood::breadth() const noexcept {
    std::size_t count = 0;
    hot_.for_each([&](const local_link& /*each*/) { ++count; });
    return count;
}

}  // namespace sideband::oob
