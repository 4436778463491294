#include <sideband/oob/mailbox.hpp>

namespace sideband::oob {

std::size_t mailbox::open_account(sender& from) noexcept {
    budget_.open(from.account);
    return budget_.top_up(from.account);
}

void mailbox::grant_credit(sender& from) {
    if (const std::uint64_t granted = budget_.top_up(from.account)) {
        from.replies->control(frame_kind::credit, {}, granted);
    }
    if (budget::is_low(from.account) && !from.linked()) throttled_.push_back(from);
}

void mailbox::accept(transfer& offered) {
    offered.unlink();
    offered.from->replies->control(frame_kind::accept, offered.subject,
                                   std::exchange(offered.offer, 0));
}

/// A paused sender waits for its topic to drain. Letting it in as each message left would keep the
/// topic crowded, and so make every message a round trip.
bool mailbox::has_room_for(const transfer& offered) const noexcept {
    const std::size_t cost = cost_of(offered.size);
    const bool is_paused = offered.from->paused.contains(offered.subject);
    return (!is_paused && budget_.admits(offered.subject, cost)) || budget_.may_overdraw(cost);
}

void mailbox::consider(transfer& offered) {
    if (has_room_for(offered) && find_memory(offered)) take_in(offered);
}

void mailbox::pause_if_crowded(sender& from, topic subject) {
    if (!budget_.is_crowded(subject) || !from.paused.insert(subject).second) return;
    from.replies->control(frame_kind::pause, subject);
    if (!from.linked()) throttled_.push_back(from);
}

/// Passes freed room on to those who wait for it; in batches, since that visits them all.
void mailbox::relieve(std::size_t freed) {
    freed_since_relief_ += freed;
    if (freed_since_relief_ < budget_.limit() / 64 && budget_.held() != 0) return;
    freed_since_relief_ = 0;

    throttled_.for_each([&](sender& each) {
        std::erase_if(each.paused, [&](topic subject) {
            const bool resumes = budget_.is_roomy(subject);
            if (resumes) each.replies->control(frame_kind::resume, subject);
            return resumes;
        });
        replenish(each);
        if (each.paused.empty() && !budget::is_low(each.account)) each.unlink();
    });
    offers_.for_each([&](transfer& offered) { consider(offered); });
}

void mailbox::overdrawn() {
    throw error(errc::protocol_violation, "it sent a message that it had no credit for");
}

}  // namespace sideband::oob
